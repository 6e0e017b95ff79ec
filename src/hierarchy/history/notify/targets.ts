import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { readObjectIfPresent, writePrivateFile } from '../../../platform/files/private-file.ts';
import type { NotifySettings } from '../../../protocol/notify.ts';
import type { Home } from '../../../state/settings/home.ts';

// Whom a hierarchy notifies is settled at its spawn. A webhook's URL is a secret, so it rests in a file of mode 0600.

export function keepTargets(home: Home, hierarchyId: string, targets: NotifySettings): void {
  if (targets.command || targets.webhook) writePrivateFile(fileOf(home, hierarchyId), JSON.stringify(targets));
}

export function targetsOf(home: Home, hierarchyId: string): NotifySettings | undefined {
  return readObjectIfPresent(fileOf(home, hierarchyId)) as NotifySettings | undefined;
}

export function forgetTargets(home: Home, isNeeded: (hierarchyId: string) => boolean): void {
  const folder = join(home.state, 'notify');
  for (const name of existsSync(folder) ? readdirSync(folder) : [])
    if (!isNeeded(name.replace(/\.json$/, ''))) rmSync(join(folder, name), { force: true });
}

function fileOf(home: Home, hierarchyId: string): string {
  return join(home.state, 'notify', `${encodeURIComponent(hierarchyId)}.json`);
}
