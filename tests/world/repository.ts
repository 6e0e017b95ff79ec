import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A folder of the test's own, with git at hand. */
export function folderAt(path, env) {
  mkdirSync(path, { recursive: true });
  const folder = {
    path,
    git: (...args) => execFileSync('git', args, { cwd: path, env, encoding: 'utf8', stdio: 'pipe' }).trimEnd(),
    read: (name) => readFileSync(join(path, name), 'utf8'),
    write(files) {
      for (const [name, content] of Object.entries(files)) {
        mkdirSync(dirname(join(path, name)), { recursive: true });
        writeFileSync(join(path, name), content);
      }
      return folder;
    },
    script: (name, body) => writeFileSync(join(path, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 }),
    commit(files, message = 'A commit') {
      folder.write(files).git('add', '--all');
      folder.git('commit', '--quiet', '--message', message);
      return folder;
    },
    init() {
      folder.git('init', '--quiet', '--initial-branch=main');
      return folder;
    },
    /** All that "the checkout is untouched" means. */
    checkoutState: () => ({
      index: readFileSync(folder.git('rev-parse', '--path-format=absolute', '--git-path', 'index')).toString('hex'),
      head: folder.git('rev-parse', '--symbolic-full-name', 'HEAD', 'HEAD^{commit}'),
      status: folder.git('--no-optional-locks', 'status', '--porcelain', '--ignored'),
      diff: folder.git('--no-optional-locks', 'diff-index', '--patch', 'HEAD'),
      worktrees: folder.git('worktree', 'list', '--porcelain'),
      stash: folder.git('stash', 'list'),
    }),
  };
  return folder;
}
