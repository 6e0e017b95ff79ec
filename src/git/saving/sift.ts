import { type Failure, toFailure } from '../../platform/failure.ts';

export interface Rejected<T> {
  item: T;
  failure: Failure;
}

/**
 * Gets as many items as it can through `attempt`, which takes all that it is given or none. A group that fails with one
 * of `codes` is halved, until `attempts` are used up. Resolves with the items that did not pass.
 */
export async function sift<T>(
  groups: T[][],
  attempt: (items: T[]) => Promise<unknown>,
  { codes, attempts }: { codes: Failure['code'][]; attempts: number },
): Promise<Rejected<T>[]> {
  const queue = groups.filter((group) => group.length > 0);
  const rejected: Rejected<T>[][] = [];
  for (const group of queue) {
    await attempt(group).catch((error) => {
      const failure = toFailure(error);
      if (!codes.includes(failure.code)) throw error;
      const half = Math.ceil(group.length / 2);
      if (group.length > 1 && queue.length < attempts) queue.push(group.slice(0, half), group.slice(half));
      else rejected.push(group.map((item) => ({ item, failure })));
    });
  }
  return rejected.flat();
}
