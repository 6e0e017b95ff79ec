import { open } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { filesFolder, runNamed } from '../../../automation/workflow/records.ts';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { MAX_OUTPUT_CHARACTERS } from '../../../protocol/vocabulary.ts';
import { runId } from '../../../protocol/workflow.ts';
import { operation } from '../operation.ts';

const PAGE_BYTES = { text: MAX_OUTPUT_CHARACTERS, base64: 512 * 1024 };

export const workflowFile = operation({
  title: "Read a workflow run's file",
  description: 'Read a file that a run has saved. `workflow_status` lists them.',
  group: 'workflow',
  effect: 'reads',
  hierarchyFrom: { runId: 'run' },
  input: z.strictObject({
    runId,
    path: fields.path,
    offset: z.int().min(0).default(0).describe('In bytes, from an earlier call'),
    encoding: z.enum(['text', 'base64']).default('text'),
  }),
  output: z.object({ content: z.string(), offset: z.int().describe('Where to read on'), more: z.boolean() }),
  async run({ runId, path, offset, encoding }, { state, home }) {
    const saved = runNamed(state, runId).files.find((file) => file.path === join(path));
    const file = saved && (await open(join(filesFolder(home, runId), saved.path)).catch(() => undefined));
    if (!file)
      throw new Failure('not_found', `${runId} has saved no file ${path}.`, 'See its `files` in `workflow_status`.');
    try {
      const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(PAGE_BYTES[encoding]), position: offset });
      const more = offset + bytesRead < (await file.stat()).size;
      let end = bytesRead;
      // A page of text ends between two characters.
      if (encoding === 'text' && more)
        for (end--; end > bytesRead - 4 && (buffer.readUInt8(end) & 0xc0) === 0x80; ) end--;
      return { content: buffer.toString(encoding === 'text' ? 'utf8' : encoding, 0, end), offset: offset + end, more };
    } finally {
      await file.close();
    }
  },
});
