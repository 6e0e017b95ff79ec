import { appendFileSync, copyFileSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageFile } from '../../src/platform/files/package-root.ts';
import { deriveImage } from '../bed/components.ts';

// The light stand-in for Claude Code. The head of light-agent.py says what it can do and what it cannot.

const PROGRAM = packageFile('tests', 'world', 'light-agent.py');

/** Puts it in a folder under the name `claude`. */
export function installLightAgent(folder) {
  mkdirSync(folder, { recursive: true });
  copyFileSync(PROGRAM, join(folder, 'claude'));
}

/** Has instances on a test's SSH server run it. Call this before the server is added as an environment. */
export function useLightAgentOn({ home }) {
  installLightAgent(join(home.path, 'light'));
  appendFileSync(join(home.path, '.profile'), 'PATH=$HOME/light:$PATH\n');
}

/** The dev image, with it in the place of Claude Code. */
export function lightImage() {
  const agent = readFileSync(PROGRAM).toString('base64');
  return deriveImage(
    `RUN mkdir /tmp/light && echo ${agent} | base64 -d > /tmp/light/claude && chmod 755 /tmp/light/claude\nENV PATH=/tmp/light:$PATH`,
  );
}
