import { join } from 'node:path';
import * as z from 'zod';
import { Failure } from '../../../platform/failure.ts';
import { path } from '../../../protocol/fields.ts';
import { runJob } from '../engine/remote-job.ts';
import { toSave } from '../engine/saved-files.ts';
import { pathIn } from '../engine/workplace.ts';
import { regex } from '../expression/regex.ts';
import { member, Pattern, toText } from '../expression/values.ts';
import { action, type StepContext } from './action.ts';

const inEnvironment = { needs: 'environment', repeat: 'safe' } as const;

async function write({ run, signal }: StepContext, given: string, text: string, append: boolean): Promise<number> {
  const { size } = await runJob(run, 'write', { path: toSave(run, given), text, append }, signal);
  run.journal.log('debug', `${append ? 'Added to' : 'Saved'} ${given}`);
  return size;
}

export const fileActions = {
  save_file: action({
    description: 'Write a file, which comes to the host when the run ends',
    input: z.object({ path, content: z.string().default('') }),
    ...inEnvironment,
    run: async ({ path, content }, ctx) => ({ path, size: await write(ctx, path, content, false) }),
  }),

  append_file: action({
    description: 'Add to a file',
    input: z.object({ path, content: z.string().default('') }),
    needs: 'environment',
    repeat: 'never',
    run: async ({ path, content }, ctx) => ({ path, appended: await write(ctx, path, content, true) }),
  }),

  save_output: action({
    description: "Write the stage's reply to a file",
    input: z.object({ path }),
    ...inEnvironment,
    async run({ path }, ctx) {
      const { memory } = ctx.run;
      const output = member(memory.child('stages').get(memory.get('stage') ?? ''), 'output') ?? memory.get('response');
      return { path, size: await write(ctx, path, toText(output ?? ''), false) };
    },
  }),

  read_file: action({
    description: 'Read a text file',
    input: z.object({ path }),
    ...inEnvironment,
    async run({ path }, { run, signal }) {
      const { text, size } = await runJob(run, 'read', { path: pathIn(run, path) }, signal);
      return { content: text, path, size };
    },
  }),

  delete_file: action({
    description: 'Delete a file',
    input: z.object({ path, ignore_missing: z.boolean().default(false) }),
    ...inEnvironment,
    async run({ path, ignore_missing }, { run, signal, isReplay }) {
      const { existed } = await runJob(run, 'remove', { path: pathIn(run, path) }, signal);
      if (existed || isReplay) return { deleted: true, path };
      if (ignore_missing) return { deleted: false, path, reason: 'File not found' };
      throw new Failure('not_found', `There is no file ${path}.`, 'Add "ignore_missing: true" if that can be.');
    },
  }),

  create_directory: action({
    description: 'Make a folder and its parents',
    input: z.object({ path }),
    ...inEnvironment,
    async run({ path }, { run, signal }) {
      await runJob(run, 'makeFolder', { path: pathIn(run, path) }, signal);
      return { created: true, path };
    },
  }),

  copy_file: action({
    description: 'Copy a file. The copy comes to the host when the run ends',
    input: z.object({ source: path, destination: path }),
    ...inEnvironment,
    async run({ source, destination }, { run, signal }) {
      await runJob(run, 'copy', { source: pathIn(run, source), destination: toSave(run, destination) }, signal);
      return { copied: true, source, destination };
    },
  }),

  list_files: action({
    description: 'List a folder',
    input: z.object({ path: path.default('.'), pattern: z.string().optional().describe('A regular expression') }),
    kinds: { pattern: 'pattern' },
    ...inEnvironment,
    async run({ path, pattern }, { run, signal, scope }) {
      const files = (await runJob(run, 'list', { path: pathIn(run, path) }, signal))
        .filter(({ name }) => pattern === undefined || regex(scope.budget, 'test', new Pattern(pattern, ''), name))
        .sort((a, b) => (a.name < b.name ? -1 : 1))
        .map(({ name, ...kind }) => ({ name, path: join(path, name), ...kind }));
      return { files, count: files.length, directory: path };
    },
  }),

  file_exists: action({
    description: 'Say whether a file or folder is there',
    input: z.object({ path }),
    ...inEnvironment,
    async run({ path }, { run, signal }) {
      const facts = await runJob(run, 'inspect', { path: pathIn(run, path) }, signal);
      return { exists: facts !== null, path, ...facts };
    },
  }),
};
