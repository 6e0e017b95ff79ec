export interface PatchLine {
  kind: 'hunk' | 'added' | 'removed' | 'same' | 'note';
  text: string;
  before?: number;
  after?: number;
}

/** The lines of each file of a git patch, with their numbers, in the order of the patch. */
export function filesOf(patch: string): PatchLine[][] {
  const files: PatchLine[][] = [];
  let [before, after, isInHunk, header] = [0, 0, false, ''];
  for (const text of patch.split('\n')) {
    const lines = files.at(-1);
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(text);
    if (text.startsWith('diff --git ')) {
      // A file that becomes a link is listed once, and patched in two parts.
      if (text !== header) files.push([]);
      [isInHunk, header] = [false, text];
    } else if (hunk) {
      [before, after, isInHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      lines?.push({ kind: 'hunk', text });
    } else if (!isInHunk) {
      if (/^(Binary files|(old|new) mode) /.test(text)) lines?.push({ kind: 'note', text });
    } else if (text.startsWith('+')) lines?.push({ kind: 'added', text, after: after++ });
    else if (text.startsWith('-')) lines?.push({ kind: 'removed', text, before: before++ });
    else if (text.startsWith(' ')) lines?.push({ kind: 'same', text, before: before++, after: after++ });
    else if (text) lines?.push({ kind: 'note', text });
  }
  return files;
}
