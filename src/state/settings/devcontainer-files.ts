import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** A project's devcontainer files, relative to its top: the one in a usual place, else those in subfolders. */
export function devcontainerFiles(top: string): string[] {
  const isThere = (path: string) => existsSync(join(top, path));
  const usual = ['.devcontainer/devcontainer.json', '.devcontainer.json'].find(isThere);
  if (usual) return [usual];
  if (!statSync(join(top, '.devcontainer'), { throwIfNoEntry: false })?.isDirectory()) return [];
  return readdirSync(join(top, '.devcontainer'))
    .map((name) => `.devcontainer/${name}/devcontainer.json`)
    .filter(isThere)
    .sort();
}
