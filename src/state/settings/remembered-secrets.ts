import { existsSync, realpathSync, statSync } from 'node:fs';
import { isMap, parseDocument } from 'yaml';
import { readIfPresent, writePrivateFile } from '../../platform/files/private-file.ts';
import { isObject, type JsonObject } from '../../platform/json.ts';
import type { Passed } from '../../protocol/project.ts';
import type { Home } from './home.ts';

/** The entries under `projects` in the text of the user's settings, unchecked. */
export function projectsIn(text: string): JsonObject {
  const document = parseDocument(text, { merge: true });
  const settings: unknown = document.errors.length === 0 && document.toJS();
  return isObject(settings) && isObject(settings.projects) ? settings.projects : {};
}

/** Adds names and paths, never values, to a project's entry in the user's settings. Comments there are kept. */
export function rememberSecrets({ configFile }: Home, project: string, passed: Passed): void {
  const document = parseDocument(readIfPresent(configFile) ?? '', { merge: true });
  for (const path of [['projects'], ['projects', project]]) {
    if (isMap(document.getIn(path))) continue;
    // An alias or a merge key may stand for it.
    const meant = path.reduce((value, key) => value?.[key], document.toJS());
    document.setIn(path, document.createNode(meant ?? {}));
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
