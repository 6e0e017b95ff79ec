import type { Variables } from '../../claude/variables.ts';
import { Failure } from '../../platform/failure.ts';
import { MAX_ENTRIES, type NetworkPolicy, spellEntries } from '../../protocol/network.ts';
import { isLooser, type NetworkMode } from '../../protocol/network-modes.ts';
import { DEFAULT_ENTRIES, networkPresets } from '../../protocol/network-presets.ts';
import type { Settings } from '../../state/settings/settings.ts';

export type NetworkSettings = Pick<Settings, 'network' | 'networkAllow'>;

/** The policy of a new environment. `settings` are all layers together, and `flags` what this very call said. */
export function newPolicy(
  { network: mode = 'open', networkAllow }: NetworkSettings,
  flags: NetworkSettings,
): NetworkPolicy | undefined {
  if (mode !== 'allowlist' && flags.networkAllow) {
    const cause = `The network is ${mode}, so a list of what it admits would have no effect.`;
    throw new Failure('invalid_argument', cause, 'Add `--network allowlist`, or leave out the list.');
  }
  if (mode === 'open') return undefined;
  return { mode, allow: mode === 'allowlist' ? spellEntries(networkAllow ?? DEFAULT_ENTRIES) : [] };
}

/** An environment that exists keeps its policy. A hierarchy never runs under a looser one than it was to have. */
export function requirePolicy(
  name: string,
  policy: NetworkPolicy | undefined,
  settings: NetworkSettings,
  flags: NetworkSettings,
): void {
  const mode = policy?.mode ?? 'open';
  const wanted = settings.network ?? 'open';
  if (isLooser(mode, wanted) || (flags.network && flags.network !== mode)) {
    throw new Failure(
      'invalid_argument',
      `The network of ${name} is ${mode}, and cannot become ${wanted}.`,
      `Use a new container, or accept it with \`--network ${mode}\`.`,
    );
  }
  const missing = spellEntries(flags.networkAllow ?? []).filter((entry) => !policy?.allow.includes(entry));
  if (missing.length === 0) return;
  const next = `Run \`tmux-claude network allow ${missing.join(' ')} --env ${name}\`, which holds for all that runs there.`;
  throw mode === 'allowlist'
    ? new Failure('invalid_argument', `The allowlist of ${name} lacks ${missing.join(', ')}.`, next)
    : noAllowlist(name, mode);
}

/** `supplied` is what a VM that has its own model gives Claude Code. */
export function requireReachableModel(policy: NetworkPolicy | undefined, supplied: Variables | undefined): void {
  if (!policy || !supplied) return;
  const cause = "The model is reached with the VM's own identity, which a container without a network cannot use.";
  throw new Failure('invalid_argument', cause, 'Use `--network open`, or a VM without a model of its own.');
}

export function noAllowlist(name: string, mode: NetworkMode): Failure {
  const next = 'Start a hierarchy with `--network allowlist`.';
  return new Failure('wrong_state', `The network of ${name} is ${mode}, so it has no allowlist.`, next);
}

export function withEntries(allow: string[], entries: string[]): string[] {
  const all = spellEntries([...allow, ...entries]);
  if (all.length <= MAX_ENTRIES) return all;
  throw new Failure('limit_reached', `An allowlist holds at most ${MAX_ENTRIES} entries.`, 'Use *.domain or a range.');
}

/** A preset that loses some of its hosts is replaced by the rest of them. */
export function withoutEntries(allow: string[], entries: string[]): string[] {
  const expand = (entry: string) => networkPresets.get(entry) ?? [entry];
  const listed = allow.flatMap(expand);
  const absent = spellEntries(entries).find((entry) => !expand(entry).some((each) => listed.includes(each)));
  if (absent) throw new Failure('not_found', `${absent} is not on the allowlist.`, 'See `tmux-claude network status`.');
  const leaving = spellEntries(entries).flatMap(expand);
  const remains = (entry: string) => expand(entry).filter((each) => !leaving.includes(each));
  return spellEntries(
    allow.flatMap((entry) => (remains(entry).length === expand(entry).length ? entry : remains(entry))),
  );
}

export function describePolicy({ mode, allow }: NetworkPolicy): string {
  const more = allow.length > 0 ? ` and ${allow.join(', ')}` : ' only';
  return `The network is ${mode}: it admits the model's API${more}.`;
}

/** For an instance's brief, so that it does not spend turns on a refusal. */
export function networkBrief(policy: NetworkPolicy | undefined): string {
  if (!policy) return '';
  const way =
    policy.mode === 'none'
      ? 'Nothing can be downloaded.'
      : 'The way out is the proxy in HTTPS_PROXY, which answers 403 for hosts that the operator has not allowed.';
  return `\n\nThis container has no network of its own. ${way} If you need a host, name it in your last message; do not look for a way around.\n`;
}
