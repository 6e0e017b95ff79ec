import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { readObjectIfPresent, writePrivateFile } from '../../../platform/files/private-file.ts';
import type { StackRef } from '../../pulumi/job.ts';
import type { CloudContext } from './vm.ts';

export interface ImageRecord {
  name: string;
  project: string;
  cloudName: string;
  owner: string;
  stack: StackRef;
  isReady: boolean;
  created: string;
}

/** Newest first. */
export function allImages(cloud: CloudContext): ImageRecord[] {
  const files = existsSync(folderOf(cloud)) ? readdirSync(folderOf(cloud)) : [];
  return files
    .filter((file) => file.endsWith('.json'))
    .flatMap((file) => (readObjectIfPresent(join(folderOf(cloud), file)) as ImageRecord | undefined) ?? [])
    .sort((one, other) => other.created.localeCompare(one.created));
}

export function findImage(cloud: CloudContext, name: string): ImageRecord | undefined {
  return allImages(cloud).find((image) => image.name === name);
}

export function saveImage(cloud: CloudContext, image: ImageRecord): void {
  writePrivateFile(join(folderOf(cloud), `${image.name}.json`), JSON.stringify(image));
}

export function forgetImage(cloud: CloudContext, { name }: ImageRecord): void {
  rmSync(join(folderOf(cloud), `${name}.json`), { force: true });
}

export function imageIdOf({ project, cloudName }: ImageRecord): string {
  return `projects/${project}/global/images/${cloudName}`;
}

function folderOf({ state }: CloudContext): string {
  return join(state, 'vm-images');
}
