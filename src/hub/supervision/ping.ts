import { waitAtMost } from '../../platform/async/deadline.ts';
import { cancelled } from '../../platform/failure.ts';
import { Link } from '../../protocol/link/link.ts';
import { dial } from '../../protocol/link/socket.ts';

const ANSWER_MS = 3000;

/** Whether a hub or a deputy, of any release, answers on this socket. One that is stopping does too. */
export async function answersPing(path: string): Promise<boolean> {
  const socket = await dial(path).catch(() => undefined);
  if (!socket) return false;
  const link = new Link({ input: socket, output: socket, side: 'dialer', lost: cancelled });
  const answer = await waitAtMost(ANSWER_MS, link.call('hello', {})).catch(() => undefined);
  socket.destroy();
  return answer !== undefined;
}
