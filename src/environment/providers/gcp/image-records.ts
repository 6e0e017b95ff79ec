import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { readObjectIfPresent, writePrivateFile } from '../../../platform/files/private-file.ts';
import type { StackRef } from '../../pulumi/job.ts';
import type { Site } from './vm.ts';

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
export function allImages(site: Site): ImageRecord[] {
  const files = existsSync(folderOf(site)) ? readdirSync(folderOf(site)) : [];
  return files
    .filter((file) => file.endsWith('.json'))
    .flatMap((file) => (readObjectIfPresent(join(folderOf(site), file)) as ImageRecord | undefined) ?? [])
    .sort((one, other) => other.created.localeCompare(one.created));
}

export function findImage(site: Site, name: string): ImageRecord | undefined {
  return allImages(site).find((image) => image.name === name);
}

export function saveImage(site: Site, image: ImageRecord): void {
  writePrivateFile(join(folderOf(site), `${image.name}.json`), JSON.stringify(image));
}

export function forgetImage(site: Site, { name }: ImageRecord): void {
  rmSync(join(folderOf(site), `${name}.json`), { force: true });
}

export function imageIdOf({ project, cloudName }: ImageRecord): string {
  return `projects/${project}/global/images/${cloudName}`;
}

function folderOf({ state }: Site): string {
  return join(state, 'vm-images');
}
