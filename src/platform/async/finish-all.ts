/** Like `Promise.all`, but a failure is thrown only once all are over. */
export async function finishAll<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
