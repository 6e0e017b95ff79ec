import { Environments } from '../environment/environments.ts';
import { Forwards } from '../environment/network/forwards.ts';
import { Network } from '../environment/network/network.ts';
import { Projects } from '../environment/project/projects.ts';
import { Workspaces } from '../git/workspace/workspaces.ts';
import { Credentials } from '../hierarchy/credentials.ts';
import { MessageQueue } from '../hierarchy/messages/message-queue.ts';
import { ParentReporter } from '../hierarchy/messages/parent-reporter.ts';
import { Roster } from '../hierarchy/roster.ts';
import { CallTimes } from '../platform/async/call-times.ts';
import { KeyedMutex } from '../platform/async/keyed-mutex.ts';
import type { Home } from '../state/settings/home.ts';
import type { State } from '../state/store/state.ts';

export type Services = ReturnType<typeof createServices>;

/** The long-lived parts of a hub, which operations work with. */
export function createServices(state: State, home: Home, log: (line: string) => void) {
  const environments = new Environments(state, home);
  const credentials = new Credentials(home);
  const roster = new Roster(state, environments);
  const messageQueue = new MessageQueue(state, roster);
  const parentReporter = new ParentReporter(state, roster, messageQueue);
  state.changes.listen(() => {
    messageQueue.review();
    parentReporter.review();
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
    messageQueue,
    parentReporter,
    network: new Network(state, environments, home, (id) => credentials.of(id), log),
    forwards: new Forwards(state, environments, log),
    workspaces: new Workspaces(state, environments),
    credentials,
    projects: new Projects(state, home, environments),
    callTimes: new CallTimes(),
    /** By hierarchy: restarts and terminations take turns. */
    locks: new KeyedMutex(),
  };
}
