/** UTF-8, or UTF-16 where a byte order mark says so, as Windows tools save it. Throws on anything else. */
export function decodeText(bytes: Buffer): string {
  const mark = bytes.subarray(0, 2).toString('hex');
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8', { fatal: true }).decode(
    bytes,
  );
}
