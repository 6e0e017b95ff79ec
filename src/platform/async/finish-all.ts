/** Like `Promise.all`, but a failure is thrown only once all are over. */
export async function finishAll<T>(work: T[]): Promise<Awaited<T>[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
