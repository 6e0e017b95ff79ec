import { copyFile, mkdir, readdir, readFile, stat, unlink, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Failure, ifMissing } from '../../platform/failure.ts';
import { decodeText } from '../../platform/files/decode-text.ts';
import type { WorkflowJobs } from '../../protocol/workflow-jobs.ts';
import { refusePipe, writeFlags } from '../file-methods.ts';

const MAX_READ_BYTES = 4 * 1024 * 1024;

export const fileJobs = {
  async write({ path, text, append }: WorkflowJobs['write']) {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text, { flag: writeFlags(append) });
    return { size: Buffer.byteLength(text) };
  },

  async read({ path }: WorkflowJobs['read']) {
    const stats = await stat(path);
    const refuse = (why: string) => new Failure('invalid_argument', `${path} ${why}.`, 'Handle it with `run_script`.');
    if (!stats.isFile() || stats.size > MAX_READ_BYTES) throw refuse('is not a file of at most 4 MiB');
    const bytes = await readFile(path);
    try {
      return { text: decodeText(bytes), size: bytes.length };
    } catch {
      throw refuse('is not text');
    }
  },

  async remove({ path }: WorkflowJobs['remove']) {
    return { existed: (await unlink(path).then(() => true, ifMissing)) ?? false };
  },

  makeFolder: ({ path }: WorkflowJobs['makeFolder']) => mkdir(path, { recursive: true }).then(() => null),

  async copy({ source, destination }: WorkflowJobs['copy']) {
    const { size } = await stat(source);
    await Promise.all([refusePipe(source), refusePipe(destination)]);
    await mkdir(dirname(destination), { recursive: true });
    await copyFile(source, destination);
    return { size };
  },

  async list({ path }: WorkflowJobs['list']) {
    const entries = await readdir(path, { withFileTypes: true });
    return entries.map((entry) => ({ name: entry.name, isFile: entry.isFile(), isDirectory: entry.isDirectory() }));
  },

  async inspect({ path }: WorkflowJobs['inspect']) {
    const stats = await stat(path).catch(ifMissing);
    if (!stats) return null;
    const { size, mtime } = stats;
    return { size, isFile: stats.isFile(), isDirectory: stats.isDirectory(), modified: mtime.toISOString() };
  },
};
