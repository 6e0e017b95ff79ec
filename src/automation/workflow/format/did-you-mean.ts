const LONGEST_NAME = 60;

/** "Did you mean…", if one of `known` is a slip of the keyboard away. */
export function didYouMean(given: string, known: Iterable<string>): string | undefined {
  const plain = (name: string) => name.toLowerCase().replace(/[-_ ]/g, '').slice(0, LONGEST_NAME);
  let best = { name: '', edits: Math.max(1, Math.floor(plain(given).length / 3)) + 1 };
  for (const name of known) {
    const isInReach = Math.abs(plain(given).length - plain(name).length) < best.edits;
    const edits = isInReach ? distance(plain(given), plain(name)) : Infinity;
    if (edits < best.edits) best = { name, edits };
  }
  return best.name ? `Did you mean "${best.name}"?` : undefined;
}

/** Insertions, deletions, replacements and swaps of neighbours. */
function distance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, column) => column)];
  const at = (row: number, column: number) => rows[row]?.[column] ?? Infinity;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : Infinity;
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]), swap));
    }
  }
  return at(a.length, b.length);
}
