import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { readIfPresent, readObjectIfPresent } from '../platform/files/private-file.ts';
import { asText, isObject, type JsonObject, objectsIn } from '../platform/json.ts';
import type { UserExtra } from '../protocol/project.ts';
import type { ClaudeHome } from './config.ts';

/** What of a user's own Claude Code goes into an environment. */
export interface UserConfig {
  /** Host files and folders, by their path below the environment's home. */
  inHome: Record<string, string>;
  /** Host folders and generated files, by their path below a folder of the hierarchy's own. */
  aside: Record<string, string>;
  generated: Record<string, string>;
  /** Flags of Claude Code, each with a path below that folder. */
  flags: [flag: string, path: string][];
  /** In words, what was not asked for. */
  leftBehind: Partial<Record<UserExtra, string>>;
}

const COLLECTIONS = ['skills', 'agents', 'commands', 'rules', 'output-styles'];
const HOOKS_PLUGIN = 'plugins/user-hooks';

export function readUserConfig(home: ClaudeHome, userHome: string, project: string, extras: UserExtra[]): UserConfig {
  const { folder } = home;
  const config: UserConfig = { inHome: {}, aside: {}, generated: {}, flags: [], leftBehind: {} };
  const bring = (path: string) => {
    if (existsSync(join(folder, path))) config.inHome[join('.claude', path)] = join(folder, path);
  };
  const isWanted = (extra: UserExtra, label: string, names: string[]) => {
    if (names.length > 0 && !extras.includes(extra)) config.leftBehind[extra] = `${label} (${names.join(', ')})`;
    return names.length > 0 && extras.includes(extra);
  };
  for (const collection of COLLECTIONS) for (const name of namesIn(folder, collection)) bring(join(collection, name));
  for (const path of withImports(folder, userHome, 'CLAUDE.md')) {
    if (!COLLECTIONS.includes(path.split('/')[0] ?? '')) bring(path);
  }

  const settings = objectAt(join(folder, 'settings.json'));
  const hooks = child(settings, 'hooks');
  if (isWanted('hooks', 'hooks', Object.keys(hooks))) {
    for (const name of namesIn(folder, 'hooks')) bring(join('hooks', name));
    // As a plugin they serve this hierarchy only, also where the home folder is shared.
    config.generated[`${HOOKS_PLUGIN}/.claude-plugin/plugin.json`] = JSON.stringify({ name: 'user-hooks' });
    config.generated[`${HOOKS_PLUGIN}/hooks/hooks.json`] = JSON.stringify({ hooks }).replaceAll(
      `${folder}/`,
      () => '$HOME/.claude/',
    );
    config.flags.push(['--plugin-dir', HOOKS_PLUGIN]);
  }

  const plugins = enabledPlugins(folder, settings);
  if (isWanted('plugins', 'plugins', Object.keys(plugins))) {
    for (const [index, path] of Object.values(plugins).entries()) {
      config.aside[`plugins/${index}`] = path;
      config.flags.push(['--plugin-dir', `plugins/${index}`]);
    }
  }

  const state = objectAt(home.stateFile);
  const servers = { ...child(state, 'mcpServers'), ...child(child(child(state, 'projects'), project), 'mcpServers') };
  // An instance has its own way to us.
  const mcpServers = Object.fromEntries(Object.entries(servers).filter(([name]) => name !== 'tmux-claude'));
  if (isWanted('mcp', 'MCP servers', Object.keys(mcpServers))) {
    config.generated['mcp.json'] = JSON.stringify({ mcpServers });
    config.flags.push(['--mcp-config', 'mcp.json']);
  }
  return config;
}

/** A memory file, and the Markdown files in Claude Code's folder that it imports with `@path`. */
function withImports(folder: string, userHome: string, path: string, found = new Set<string>()): Set<string> {
  const file = join(folder, path);
  if (found.has(path) || !existsSync(file) || !statSync(file).isFile()) return found;
  found.add(path);
  for (const [, target = ''] of (readIfPresent(file) ?? '').matchAll(/(?:^|\s)@(\S+\.md)\b/g)) {
    const imported = relative(
      folder,
      target.startsWith('~/') ? join(userHome, target.slice(2)) : resolve(dirname(file), target),
    );
    if (!imported.startsWith('..')) withImports(folder, userHome, imported, found);
  }
  return found;
}

function enabledPlugins(folder: string, settings: JsonObject): Record<string, string> {
  const installed = child(objectAt(join(folder, 'plugins', 'installed_plugins.json')), 'plugins');
  return Object.fromEntries(
    Object.entries(child(settings, 'enabledPlugins')).flatMap(([name, isEnabled]) => {
      const path = asText(objectsIn([installed[name]].flat())[0]?.installPath);
      return isEnabled && path && existsSync(path) ? [[name, path]] : [];
    }),
  );
}

function namesIn(folder: string, collection: string): string[] {
  const path = join(folder, collection);
  return existsSync(path) && statSync(path).isDirectory() ? readdirSync(path).filter((name) => name[0] !== '.') : [];
}

function objectAt(file: string): JsonObject {
  return readObjectIfPresent(file) ?? {};
}

function child(parent: JsonObject, key: string): JsonObject {
  const value = parent[key];
  return isObject(value) ? value : {};
}
