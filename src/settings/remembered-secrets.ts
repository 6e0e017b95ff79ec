import { existsSync, realpathSync, statSync } from 'node:fs';
import { isMap, parseDocument } from 'yaml';
import type { Passed } from '../contract/project.ts';
import type { Home } from './home.ts';
import { readIfPresent, writePrivateFile } from './private-file.ts';

/** Adds names and paths, never values, to a project's entry in the user's settings. Comments there are kept. */
export function rememberSecrets({ configFile }: Home, project: string, passed: Passed): void {
  const document = parseDocument(readIfPresent(configFile) ?? '');
  for (const path of [['projects'], ['projects', project]]) {
    if (!isMap(document.getIn(path))) document.setIn(path, document.createNode({}));
  }
  for (const [key, added = []] of Object.entries(passed)) {
    const known: string[] = document.toJS().projects[project][key] ?? [];
    if (added.every((item) => known.includes(item))) continue;
    document.setIn(['projects', project, key], document.createNode([...new Set([...known, ...added])], { flow: true }));
  }
  // It may be a link into the user's dotfiles.
  const file = existsSync(configFile) ? realpathSync(configFile) : configFile;
  writePrivateFile(file, document.toString(), statSync(file, { throwIfNoEntry: false })?.mode);
}
