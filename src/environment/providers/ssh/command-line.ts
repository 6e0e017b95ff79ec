import { shellWord } from '../../../platform/files/shell.ts';

/** Printed on both outputs just before the command starts. What comes earlier is from the shell's rc files. */
export const START_MARK = '<tmux-claude-starts>';

/**
 * The one string that sshd hands to the user's login shell, which may be fish or csh. They and the Bourne family
 * agree on single quotes around letters, digits and octal escapes, so the real script travels in that form.
 */
export function commandLine(argv: string[], { terminal = false } = {}): string {
  const mark = `printf '${START_MARK}'`;
  const words = argv.map(shellWord);
  const script = `${terminal ? '' : `${mark} >&2; `}${mark}; exec ${words.join(' ')}`;
  const escaped = Buffer.from(script)
    .toString('latin1')
    .replace(/[^\w ./=:,;-]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
  return `exec /bin/sh -c 'eval "$(printf "$0")"' '${escaped}'`;
}
