import type { Services } from '../hierarchy/services.ts';
import { chronicle } from './chronicle.ts';
import { Milestones, noteWork } from './milestones.ts';
import { logReaches } from './reach-log.ts';

/** Has events recorded from now on. Returns what to call once each environment has been tried. */
export function keepHistory(services: Services): () => void {
  const { state } = services;
  state.onEdit(chronicle);
  state.onEdit(noteWork);
  const milestones = new Milestones(services);
  state.changes.listen(() => milestones.review());
  return () => logReaches(services);
}
