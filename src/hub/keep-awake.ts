import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { isDrivenByWorkflow } from '../hierarchy/driven-by-workflow.ts';
import type { Uses } from '../hierarchy/services.ts';
import { log } from '../platform/log.ts';

type Needs = Uses<'state' | 'environments' | 'roster'>;

/** Bridges the gaps between turns, and lets the last save and notification go out. */
const LINGER_MS = 60_000;

const systemdInhibit = (what: string) => [
  'systemd-inhibit',
  `--what=${what}`,
  '--who=tmux-claude',
  '--why=Agents are at work',
];

/** In the order in which they are tried. Desktops heed only `sleep`, which a session may not be allowed to block. */
const INHIBITORS: Partial<Record<NodeJS.Platform, string[][]>> = {
  darwin: [['caffeinate', '-i']],
  linux: [systemdInhibit('idle:sleep'), systemdInhibit('idle')],
};

/** Keeps the host from idle sleep while any hierarchy is unsettled. */
export function keepAwake(services: Needs): void {
  const { state } = services;
  const untried = [...(INHIBITORS[process.platform] ?? [])];
  const isUsual = process.platform !== 'linux' || existsSync('/run/systemd/system');
  let holder: ChildProcess | undefined;
  let release: NodeJS.Timeout | undefined;

  const hold = ([program = '', ...args]: string[]) => {
    // `cat` ends with our end of its pipe, so a hub that is killed leaves nothing behind.
    const child = spawn(program, [...args, 'cat'], { stdio: ['pipe', 'ignore', 'ignore'] });
    const onEnd = () => {
      if (holder !== child) return;
      holder = undefined;
      if (!child.signalCode) untried.shift();
      if (untried.length === 0) log(`${program} does not work here, so the host may sleep while agents work.`);
      look();
    };
    holder = child.on('error', onEnd).on('exit', onEnd);
  };
  const letGo = () => {
    clearTimeout(release);
    holder?.stdin?.end();
    holder = undefined;
    release = undefined;
  };
  const look = () => {
    const [inhibitor] = untried;
    if (!inhibitor) return;
    if (isAtWork(services, isUsual)) {
      clearTimeout(release);
      release = undefined;
      if (!holder) hold(inhibitor);
    } else if (state.table('hierarchies').size === 0) letGo();
    else if (holder) release ??= setTimeout(letGo, LINGER_MS);
  };
  state.changes.listen(look);
}

/** One that waits for a usage limit to reset counts. One that waits for a person, or has no link, does not. */
function isAtWork({ state, roster, environments }: Needs, byDefault: boolean): boolean {
  return roster.all().some((instance) => {
    if (instance.parentId) return false;
    const { keepAwake = byDefault, environment = '' } = state.get('hierarchies', instance.hierarchyId) ?? {};
    if (!keepAwake || environments.status(environment) !== 'running') return false;
    const goesOn = (member: typeof instance) => ['busy', 'limited'].includes(roster.activity(member));
    if (roster.standing(instance) === 'working' || roster.subtree(instance).some(goesOn)) return true;
    // While a workflow runs a script, all its instances are idle.
    return roster.standing(instance) === 'settled' && isDrivenByWorkflow(state, instance.hierarchyId);
  });
}
