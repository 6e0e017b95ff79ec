import { constants, existsSync, realpathSync } from 'node:fs';
import { copyFile, lstat, mkdir, readdir } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { Git } from '../../../git/git.ts';
import { eachFile } from '../../../git/workspace/file-transfer.ts';
import { host } from '../../../platform/commands.ts';
import { contentOf } from '../../../platform/files/tree.ts';
import { isWithin } from '../../../platform/files/within.ts';
import { realFolder, writeEntry } from '../../../platform/files/write-within.ts';

/**
 * Copies a folder for a build. Of a repository that is only what the agents get anyway, so a project's Dockerfile
 * cannot take in ignored files. Resolves with the paths that it copied.
 */
export async function copyForBuild(
  from: string,
  to: string,
  links: 'keep' | 'drop',
  repository?: string,
): Promise<string[]> {
  const folder = realpathSync(from);
  const copied: string[] = [];
  const copy = realFolder(to);
  const paths = await (repository && isWithin(repository, folder) ? knownToGit(repository, folder) : allBelow(folder));
  const linksLast: string[] = [];
  await eachFile(paths, async (path) => {
    const [source, target] = [join(folder, path), join(copy, path)];
    const stats = await lstat(source).catch(() => undefined);
    // The index may still list files below what has since become a link.
    if (!stats || realpathSync(dirname(source)) !== dirname(source)) return;
    if (stats.isSymbolicLink() && links === 'keep') linksLast.push(path);
    if (!stats.isFile()) return;
    await mkdir(dirname(target), { recursive: true });
    await copyFile(source, target, constants.COPYFILE_FICLONE);
    copied.push(path);
  });
  for (const path of linksLast) {
    const link = { path, kind: 'link' as const };
    await writeEntry(copy, link, await contentOf(folder, link));
  }
  return copied.sort();
}

/**
 * git runs only at the top of a repository. In a folder below, it would take committed files named HEAD, config and
 * index for a repository of their own, which could list any path.
 */
async function knownToGit(top: string, folder: string): Promise<string[]> {
  // A longer path would find nothing inside a submodule.
  const [first = ''] = isWithin(top, folder) ? relative(top, folder).split('/') : [];
  const listing = ['ls-files', '-z', '--cached', '--others', '--exclude-standard', '--', `:(literal)${first || '.'}`];
  const all: string[] = [];
  for (const name of new Set(await new Git(host, top).list(listing))) {
    const path = join(top, name);
    if (!isWithin(folder, path) && !isWithin(path, folder)) continue;
    const isNested = existsSync(join(path, '.git')) && (await lstat(path)).isDirectory();
    if (isNested) for (const inner of await knownToGit(path, folder)) all.push(inner);
    else if (isWithin(folder, path)) all.push(relative(folder, path));
  }
  return all;
}

async function allBelow(folder: string, below = ''): Promise<string[]> {
  const items = await readdir(join(folder, below), { withFileTypes: true });
  const paths = items.map((item) =>
    item.isDirectory() ? allBelow(folder, join(below, item.name)) : [join(below, item.name)],
  );
  return (await Promise.all(paths)).flat();
}
