import type { State } from '../state/store/state.ts';

/** Whether a workflow that is still running has made this hierarchy. It may have taken it down already. */
export function isDrivenByWorkflow(state: State, hierarchyId: string): boolean {
  return state.all('workflowRuns').some(({ status, roots }) => status === 'running' && roots.includes(hierarchyId));
}
