import { statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { Quota } from '../../../git/saving/quota.ts';
import { receiveFile } from '../../../git/workspace/file-transfer.ts';
import { Failure, toFailure } from '../../../platform/failure.ts';
import { isWithin } from '../../../platform/files/within.ts';
import { realFolder } from '../../../platform/files/write-within.ts';
import type { SavedFile } from '../../../protocol/workflow.ts';
import { LIMITS, LimitReached } from '../limits.ts';
import { filesFolder } from '../records.ts';
import { runJob } from './remote-job.ts';
import type { Run } from './run.ts';
import { pathIn, workplaceOf } from './workplace.ts';

/** Notes a file that the run writes, for `fetchSavedFiles`. Returns its path in the environment. */
export function toSave(run: Run, given: string): string {
  const [path, saved] = [pathIn(run, given), run.memory.child('saved')];
  if (saved.get(path)) return path;
  if (run.memory.count('savedFiles') > LIMITS.savedFiles)
    throw new LimitReached(`The run has saved ${LIMITS.savedFiles} files.`, 'Write further ones with `run_script`.');
  saved.set(path, true);
  return path;
}

/** Copies those that are still there into the hub's own folder. What a workflow names is never a path on the host. */
export async function fetchSavedFiles(run: Run): Promise<SavedFile[]> {
  const files: SavedFile[] = [];
  for (const path of Object.keys(run.memory.child('saved').values())) {
    const name = isWithin(pathIn(run, '.'), path) ? relative(pathIn(run, '.'), path) : `outside${path}`;
    try {
      if ((await runJob(run, 'inspect', { path }, undefined))?.isFile)
        files.push({ path: name, size: await fetchFile(run, path, name) });
    } catch (error) {
      const { code, message, advice } = toFailure(error);
      run.journal.log(
        'warn',
        `${path} could not be brought to the host. ${code === 'limit_reached' ? advice : message}`,
      );
      if (code === 'unreachable') break;
    }
  }
  return files;
}

async function fetchFile(run: Run, path: string, name: string): Promise<number> {
  const { roster, home } = run.services;
  const workplace = workplaceOf(run);
  const relay = await roster.relayOf(workplace);
  const hostFolder = realFolder(filesFolder(home, run.id));
  const quota = new Quota(run.services, workplace.hierarchyId);
  // With the folders above it.
  quota.add({ files: name.split('/').length });
  const tooLarge = new Failure('limit_reached', 'It is over the limit of 256 MiB.', 'Commit it.');
  const maxBytes = { limit: LIMITS.savedFileBytes, tooLarge };
  await receiveFile(relay, '/', { path, kind: 'file', digest: '' }, { hostFolder, as: name, quota, maxBytes });
  await quota.charge();
  return statSync(join(hostFolder, name)).size;
}
