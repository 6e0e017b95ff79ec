import { join } from 'node:path';

/** What a hierarchy's folder in an environment holds, beside its worktrees. */
export const layout = {
  repository: (folder: string) => join(folder, 'repository.git'),
  submodule: (folder: string, index: number) => join(folder, 'submodules', `${index}.git`),
  includes: (folder: string) => join(folder, 'includes'),
};
