import { CallTimes } from '../async/call-times.ts';
import { Lanes } from '../async/lanes.ts';
import { Environments } from '../environment/environments.ts';
import { Forwards } from '../network/forwards.ts';
import { Network } from '../network/network.ts';
import { Projects } from '../project/projects.ts';
import type { Home } from '../settings/home.ts';
import type { State } from '../store/state.ts';
import { Workspaces } from '../workspace/workspaces.ts';
import { Courier } from './courier.ts';
import { Credentials } from './credentials.ts';
import { Reporter } from './reporter.ts';
import { Roster } from './roster.ts';

export type Services = ReturnType<typeof createServices>;

/** The long-lived parts of a hub, which operations work with. */
export function createServices(state: State, home: Home, log: (line: string) => void) {
  const environments = new Environments(state, home);
  const credentials = new Credentials(home);
  const roster = new Roster(state, environments);
  const courier = new Courier(state, roster);
  const reporter = new Reporter(state, roster, courier);
  state.changes.listen(() => {
    courier.review();
    reporter.review();
  });
  const workListeners = new Set<(instanceId: string, paths: string[]) => void>();
  return {
    workListeners,
    /** An instance may have changed files: `paths`, if its tools named any. */
    onWork(instanceId: string, paths: string[]) {
      for (const listener of workListeners) listener(instanceId, paths);
    },
    home,
    log,
    state,
    environments,
    roster,
    courier,
    reporter,
    network: new Network(state, environments, home, (id) => credentials.of(id), log),
    forwards: new Forwards(state, environments, log),
    workspaces: new Workspaces(state, environments),
    credentials,
    projects: new Projects(state, home, environments),
    callTimes: new CallTimes(),
    /** By hierarchy: restarts and terminations take turns. */
    upheavals: new Lanes(),
  };
}
