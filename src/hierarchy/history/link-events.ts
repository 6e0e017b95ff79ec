import type { EnvironmentStatus } from '../../environment/connection.ts';
import { log } from '../../platform/log.ts';
import { recordEvent } from '../../state/store/history.ts';
import type { Uses } from '../services.ts';

const WORDS: Record<EnvironmentStatus, [type: string, text: string]> = {
  running: ['environment.reachable', 'answers again'],
  unreachable: ['environment.unreachable', 'does not answer'],
  stopped: ['environment.unreachable', 'was stopped from outside'],
  missing: ['environment.unreachable', 'no longer exists'],
};

/** Records links that go down and come back. To be started once each environment has been tried. */
export function recordLinkEvents({ state, environments }: Uses<'state' | 'environments'>): void {
  const noted = new Map<string, EnvironmentStatus>();
  for (const { type, environment = '', data } of state.table('events').values())
    if (type.startsWith('environment.'))
      noted.set(environment, (data?.reach as EnvironmentStatus | undefined) ?? 'running');

  const look = () => {
    for (const name of noted.keys()) if (!state.get('environments', name)) noted.delete(name);
    for (const { name, stopped } of state.table('environments').values()) {
      if (stopped) noted.delete(name);
      if (stopped || environments.isInTransition(name)) continue;
      const status = environments.status(name);
      if (status === (noted.get(name) ?? 'running')) continue;
      noted.set(name, status);
      const [type, words] = WORDS[status];
      const cause = environments.refusal(name)?.message;
      const text = `The environment ${name} ${words}${cause ? `. ${cause}` : ''}`;
      const event = { type, text, environment: name, data: { reach: status } };
      state.change((draft) => recordEvent(draft, event)).catch((error) => log('An event could not be stored', error));
    }
  };
  state.changes.listen(look);
  look();
}
