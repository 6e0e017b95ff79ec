import { Failure } from '../../platform/failure.ts';

/** There is a hub, and it shows no life. */
export class SilentHub extends Failure {
  constructor(readonly pid: number | undefined) {
    super(
      'hub_unavailable',
      `${theHub(pid)} does not answer.`,
      'Try again in half a minute, or end it now with `tmux-claude hub stop`. Instances go on.',
    );
  }
}

/** To start a sentence with. */
export function theHub(pid: number | undefined): string {
  return pid === undefined ? 'The hub' : `The hub, process ${pid},`;
}
