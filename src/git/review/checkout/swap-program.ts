import { Room } from './room.ts';
import { carryOut, ifPossible } from './swap.ts';

/**
 * All that the process does which changes the checkout. Being one of its own, it gets to its end whatever happens to
 * the hub or to the call. It prints the outcome as JSON.
 */
export async function runSwap(folder: string): Promise<void> {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
  process.stdout.removeAllListeners('error').on('error', () => {});

  const room = new Room(folder);
  await room.alone(async () => {
    const outcome = await carryOut(room);
    await new Promise((resolve) => process.stdout.write(JSON.stringify(outcome), resolve));
    if (outcome.state !== 'mixed') ifPossible(() => room.clear());
  });
}
