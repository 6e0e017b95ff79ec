import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Variables } from '../../claude/variables.ts';
import { readObjectIfPresent, writePrivateFile } from '../../platform/files/private-file.ts';
import type { Home } from '../../state/settings/home.ts';
import type { Step } from './steps.ts';

/** What a hierarchy was given for its project. It holds secrets, so it rests beside the credentials, not in the store. */
export interface ProjectSetup {
  /** In the environment, private to the hierarchy. */
  folder: string;
  /** What is linked into the environment's home. */
  linked: string[];
  variables: Variables;
  claudeArguments: string[];
  /** In the root's folder, before it starts. */
  once: Step[];
  /** In every new worktree. */
  setup: Step[];
  /** Whenever the container has started. */
  onStart: Step[];
  timeoutSeconds: number;
  /** Texts to keep out of logs. */
  hidden: string[];
}

export function keepProjectSetup(home: Home, hierarchyId: string, projectSetup: ProjectSetup): void {
  writePrivateFile(fileOf(home, hierarchyId), JSON.stringify(projectSetup));
}

/** Undefined for a hierarchy that was given nothing. */
export function projectSetupOf(home: Home, hierarchyId: string): ProjectSetup | undefined {
  return readObjectIfPresent(fileOf(home, hierarchyId)) as ProjectSetup | undefined;
}

export function forgetProjectSetup(home: Home, hierarchyId: string): void {
  rmSync(fileOf(home, hierarchyId), { force: true });
}

function fileOf(home: Home, hierarchyId: string): string {
  return join(home.state, 'credentials', `${hierarchyId}.project.json`);
}
