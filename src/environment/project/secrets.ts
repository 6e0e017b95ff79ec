import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { claudeHome } from '../../claude/config.ts';
import { providerSettings, type Variables } from '../../claude/variables.ts';
import { errnoOf, Failure } from '../../platform/failure.ts';
import { isWithin } from '../../platform/files/within.ts';
import type { Origin } from '../../protocol/calls.ts';
import type { Passed } from '../../protocol/project.ts';
import type { Home } from '../../state/settings/home.ts';

export interface Secrets {
  variables: Variables;
  /** Contents, by their path below the home folder. */
  files: Record<string, Buffer>;
  /** What this call named for the first time. */
  fresh: Required<Passed>;
  notices: string[];
}

export interface SecretsPlace {
  origin: Origin;
  home: Home;
  project: string;
}

const MAX_SECRET_BYTES = 1024 * 1024;
const MAX_VARIABLE_BYTES = 64 * 1024;
const SHORTEST_HIDDEN = 6;
/** A value after a telling name, a password in a URL, and a line that is one long token. */
const SECRET_PATTERNS = [
  /(?:token|password|secret|auth|key)\w{0,40}["']?[ \t=:]{1,9}["']?([^\s"'{}]+)/gi,
  /:\/\/[^\s:/]*:([^\s@/]+)@/g,
  /^([\w+/.-]{16,}=*)\r?$/gm,
];

/** Variables that say who an instance is, and where its model and its files are. Neither a flag nor a project sets them. */
export function isReserved(name: string): boolean {
  return /^(TMUX_CLAUDE_\w+|HOME|CLAUDE_CONFIG_DIR)$/.test(name) || name in providerSettings({ [name]: '1' });
}

/** What the call names must be there. What is only remembered may be missing, and is then named in a notice. */
export function gatherSecrets(given: Passed, remembered: Passed, place: SecretsPlace): Secrets {
  const secrets: Secrets = { variables: {}, files: {}, fresh: { passEnv: [], passFile: [] }, notices: [] };
  const take = {
    passEnv(name: string) {
      secrets.variables[name] = valueOfVariable(name, place.origin);
      return name;
    },
    passFile(path: string) {
      const [belowHome, content] = readSecretFile(path, place);
      secrets.files[belowHome] = content;
      return `~/${belowHome}`;
    },
  };
  for (const key of ['passEnv', 'passFile'] as const) {
    const known = remembered[key] ?? [];
    secrets.fresh[key] = [...new Set(given[key]?.map(take[key]))].filter((item) => !known.includes(item));
    for (const item of known) {
      try {
        take[key](item);
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        secrets.notices.push(`${error.message} It is remembered for this project, and was not passed this time.`);
      }
    }
  }
  return secrets;
}

function valueOfVariable(name: string, { variables }: Origin): string {
  if (isReserved(name) || name === 'PATH') {
    const next = "Leave it out. The model's credential and settings go along by themselves.";
    throw new Failure('invalid_argument', `${name} cannot be passed.`, next);
  }
  const value = Object.hasOwn(variables, name) ? variables[name] : undefined;
  if (value === undefined) throw new Failure('not_found', `${name} is not set.`, 'Export it, and try again.');
  if (Buffer.byteLength(value) <= MAX_VARIABLE_BYTES) return value;
  throw new Failure('limit_reached', `${name} is over the limit of 64 KiB.`, 'Pass it as a file.');
}

function readSecretFile(given: string, { origin, home, project }: SecretsPlace): [string, Buffer] {
  const userHome = origin.variables.HOME ?? '/nonexistent';
  const path = given.startsWith('~/') ? join(userHome, given.slice(2)) : resolve(origin.cwd, given);
  const refuse = (problem: string, next: string) => new Failure('invalid_argument', `${path} ${problem}.`, next);
  if (!existsSync(path)) throw new Failure('not_found', `There is no file ${path}.`, 'Check the path.');
  const base = [userHome, existsSync(userHome) && realpathSync(userHome)].find((one) => one && isWithin(one, path));
  if (isWithin(project, path) && project !== base)
    throw refuse('is in the project', 'List it in .worktreeinclude, and every worktree gets a copy.');
  if (!base) throw refuse('is not in your home folder', 'Link to it from there, at the place where its tool looks.');

  const real = realpathSync(path);
  const { folder, stateFile } = claudeHome(origin.variables);
  const logins = [join(folder, '.credentials.json'), stateFile, home.state].filter(existsSync);
  if (logins.some((login) => isWithin(realpathSync(login), real)))
    throw refuse("holds Claude Code's login or tmux-claude's own state", 'Leave it out, and see `tmux-claude login`.');
  const stats = statSync(real);
  if (!stats.isFile() || stats.size > MAX_SECRET_BYTES)
    throw refuse('is not a file of at most 1 MiB', 'Pass the files that are needed one by one.');
  try {
    return [relative(base, path), readFileSync(real)];
  } catch (error) {
    throw refuse(`cannot be read (${errnoOf(error)})`, 'Check its permissions.');
  }
}

/** The texts to keep out of logs: the variables' values, and what looks like a secret in the files. */
export function secretTexts({ variables, files }: Pick<Secrets, 'variables' | 'files'>): string[] {
  const tokens = Object.values(files).flatMap((content) =>
    SECRET_PATTERNS.flatMap((pattern) => [...content.toString().matchAll(pattern)].map(([, token = '']) => token)),
  );
  return [...new Set([...Object.values(variables), ...tokens])].filter(({ length }) => length >= SHORTEST_HIDDEN);
}

export function withoutSecrets(text: string, hidden: string[]): string {
  return hidden
    .toSorted((a, b) => b.length - a.length)
    .reduce((rest, secret) => rest.replaceAll(secret, '[secret]'), text);
}
