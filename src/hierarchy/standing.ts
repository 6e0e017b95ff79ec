import type { Activity } from '../contract/vocabulary.ts';

/** `attention`: nothing more will happen here until somebody acts. */
export type Standing = 'working' | 'settled' | 'attention';

export interface Node {
  activity: Activity;
  /** A background task, or an unconsumed message. */
  hasWorkPending: boolean;
  /** Being started, restarted or terminated, so that its activity says nothing yet. */
  inTransition: boolean;
  /** The hub is running tasks for it, and will wake it when they are through. */
  hasRun?: boolean;
  /** Something that its parent has not been told. */
  hasNews: boolean;
  children: Node[];
}

export function needsAttention(activity: Activity): boolean {
  return ['waiting', 'limited', 'failed', 'dead', 'paused'].includes(activity);
}

export function standingOf({ activity, hasWorkPending, inTransition, hasRun, children }: Node): Standing {
  if (inTransition) return 'working';
  if (needsAttention(activity)) return 'attention';
  if (activity !== 'idle' || hasWorkPending) return 'working';

  // A child's news will wake this instance, so it is not at rest before it has heard.
  const below = children.map((child) => (child.hasNews ? 'working' : standingOf(child)));
  if (below.includes('working')) return 'working';
  if (below.includes('attention')) return 'attention';
  return hasRun ? 'working' : 'settled';
}
