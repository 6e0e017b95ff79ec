/** Passes the chunks on, and fails with `tooLarge` as soon as they add up to more than `maxBytes`. */
export async function* limitBytes(chunks: AsyncIterable<Buffer>, maxBytes: number, tooLarge: Error) {
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge;
    yield chunk;
  }
}
