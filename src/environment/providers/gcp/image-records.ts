import { join } from 'node:path';
import { namesInFolder, RecordFile } from '../../../platform/files/record-file.ts';
import type { StackRef } from '../../pulumi/job.ts';
import { Compute } from './google/compute.ts';
import type { CloudContext } from './vm.ts';

const FOLDER = 'vm-images';

export interface ImageRecord {
  name: string;
  project: string;
  cloudName: string;
  owner: string;
  stack: StackRef;
  isReady: boolean;
  created: string;
}

export function imageFile({ state }: CloudContext, name: string): RecordFile<ImageRecord> {
  return new RecordFile(state, FOLDER, `${name}.json`);
}

/** Newest first. */
export function allImages({ state }: CloudContext): ImageRecord[] {
  return namesInFolder(join(state, FOLDER))
    .filter((file) => file.endsWith('.json'))
    .flatMap((file) => new RecordFile<ImageRecord>(state, FOLDER, file).read() ?? [])
    .sort((one, other) => other.created.localeCompare(one.created));
}

export function findImage(cloud: CloudContext, name: string): ImageRecord | undefined {
  return allImages(cloud).find((image) => image.name === name);
}

/** The image as it is in the cloud now. */
export function fetchImage({ variables }: CloudContext, { project, cloudName }: ImageRecord) {
  return new Compute(project, variables).image(cloudName);
}

export function imageIdOf({ project, cloudName }: ImageRecord): string {
  return `projects/${project}/global/images/${cloudName}`;
}
