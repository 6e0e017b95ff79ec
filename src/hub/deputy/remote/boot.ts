import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { host, runCommand } from '../../../platform/commands.ts';
import { readIfPresent, writePrivateFile } from '../../../platform/files/private-file.ts';
import { shellWord } from '../../../platform/files/shell.ts';

// How a deputy comes back after a kill or a reboot: by its start script, which a VM runs at every boot (see
// setup-scripts/vm/startup.sh), and somebody's own machine from the user's crontab or systemd.

export function startScriptOf(home: string): string {
  return join(home, 'start');
}

/** The script starts `argv` again whenever that fails or is killed, until the script or the program is removed. */
export function writeStartScript(home: string, argv: string[], variables: Record<string, string>): void {
  const script = startScriptOf(home);
  const isWanted = [script, ...argv.slice(0, 2)].map((file) => `[ -e ${shellWord(file)} ]`).join(' && ');
  const lines = [
    '#!/bin/sh',
    ...Object.entries(variables).map(([name, value]) => `export ${name}=${shellWord(value)}`),
    'cd /',
    `while ${isWanted}; do`,
    `  ${argv.map(shellWord).join(' ')} </dev/null 2>>${shellWord(join(home, 'hub.log'))} && break`,
    '  sleep 1',
    'done',
    '',
  ];
  writePrivateFile(script, lines.join('\n'), 0o700);
}

/** For a machine that we did not make. What the operator should know of it is left for `bootNotices`. */
export async function addToBoot(home: string): Promise<void> {
  const line = `@reboot /bin/sh ${shellWord(startScriptOf(home)).replaceAll('%', '\\%')} >/dev/null 2>&1`;
  const notice = (await editCrontab(home, line)) ? '' : addUserUnit(home);
  writePrivateFile(join(home, 'boot-notice'), notice);
}

export async function removeFromBoot(home: string): Promise<void> {
  rmSync(startScriptOf(home), { force: true });
  if (!existsSync(join(home, 'boot-notice'))) return;
  await editCrontab(home, undefined);
  for (const file of Object.values(unitFiles(home))) rmSync(file, { force: true });
}

export function bootNotices(home: string): string[] {
  const notice = readIfPresent(join(home, 'boot-notice'));
  return notice ? [notice] : [];
}

/** Changes our own line only. Resolves false if the user can have no crontab. */
async function editCrontab(home: string, line: string | undefined): Promise<boolean> {
  const crontab = (flag: string, input?: string) =>
    runCommand(host, { argv: ['crontab', flag], variables: { LC_ALL: 'C' }, input }).catch(() => undefined);
  const listed = await crontab('-l');
  // A table that cannot be read must not be taken for an empty one, and overwritten.
  if (!listed || (listed.code !== 0 && !/no crontab|no such file/i.test(listed.stderr))) return false;
  const mark = ` # ${nameOf(home)}`;
  const others = listed.stdout.split(/(?<=\n)/).filter((each) => !each.trimEnd().endsWith(mark));
  const kept = others.join('').replace(/[^\n]$/, '$&\n');
  const table = line === undefined ? kept : `${kept}${line}${mark}\n`;
  return table === listed.stdout || (await crontab('-', table))?.code === 0;
}

/** Returns a notice, or nothing. */
function addUserUnit(home: string): string {
  const without = 'After a reboot of that machine, the hierarchy goes on only once this one connects to it';
  if (!existsSync('/run/systemd/system')) return `${without}: it has neither cron nor systemd.`;
  const { unit, link } = unitFiles(home);
  const script = JSON.stringify(startScriptOf(home)).replace(/[%$]/g, '$&$&');
  // The instances must outlive the deputy.
  const service = `[Service]\nExecStart=/bin/sh ${script}\nKillMode=process\n`;
  writePrivateFile(unit, `[Unit]\nDescription=tmux-claude deputy\n${service}[Install]\nWantedBy=default.target\n`);
  mkdirSync(dirname(link), { recursive: true });
  rmSync(link, { force: true });
  symlinkSync(unit, link);
  const lingers = existsSync(join('/var/lib/systemd/linger', userInfo().username));
  return lingers ? '' : `${without}. Run \`loginctl enable-linger\` there to change that.`;
}

function unitFiles(home: string): { unit: string; link: string } {
  const folder = join(homedir(), '.config', 'systemd', 'user');
  const name = `${nameOf(home)}.service`;
  return { unit: join(folder, name), link: join(folder, 'default.target.wants', name) };
}

/** The folder above the home is named for the environment and the host's store. */
function nameOf(home: string): string {
  return `tmux-claude-${basename(dirname(home))}`;
}
