import { constants, existsSync, realpathSync } from 'node:fs';
import { copyFile, lstat, mkdir, readdir, readlink, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isWithin } from '../../files/within.ts';
import { eachFile } from '../../workspace/file-transfer.ts';
import { Git } from '../../workspace/git.ts';
import { host } from '../../workspace/machine.ts';

/**
 * Copies a folder for a build. Of a repository that is only what the agents get anyway, so a project's Dockerfile
 * cannot take in ignored files. Resolves with the paths that it copied.
 */
export async function stage(from: string, to: string, links: 'keep' | 'drop', repository?: string): Promise<string[]> {
  const folder = realpathSync(from);
  const copied: string[] = [];
  await mkdir(to, { recursive: true });
  const paths = await (repository && isWithin(repository, folder) ? knownToGit(folder) : allBelow(folder));
  const linksLast: string[] = [];
  await eachFile(paths, async (path) => {
    const [source, target] = [join(folder, path), join(to, path)];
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
    await mkdir(dirname(join(to, path)), { recursive: true });
    await symlink(await readlink(join(folder, path)), join(to, path));
  }
  return copied.sort();
}

async function knownToGit(folder: string): Promise<string[]> {
  const paths = new Set(
    await new Git(host, folder).list(['ls-files', '-z', '--cached', '--others', '--exclude-standard']),
  );
  const all: string[] = [];
  for (const path of paths) {
    const isNested = existsSync(join(folder, path, '.git')) && (await lstat(join(folder, path))).isDirectory();
    if (!isNested) all.push(path);
    else for (const inner of await knownToGit(join(folder, path))) all.push(join(path, inner));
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
