import { randomBytes } from 'node:crypto';
import { Failure } from '../../../platform/failure.ts';
import { splitVertex } from '../../../protocol/vm-fields.ts';
import { newStack } from '../../pulumi/run-job.ts';
import { certificatesIn, checkedRegistry } from '../docker/recipe.ts';
import type { ImageSources } from '../provider.ts';
import { ADDRESS_URL, callerRange } from './caller-address.ts';
import type { VmSpec } from './component/args.ts';
import { DEFAULTS, STOCK_IMAGE } from './defaults.ts';
import { Compute } from './google/compute.ts';
import { chooseProject } from './google/project.ts';
import { allImages, fetchImage, type ImageRecord, imageIdOf } from './image-records.ts';
import { requireGcloud } from './ssh-access.ts';
import { type CloudContext, cloudNameOf, type VmOptions, type VmRecord } from './vm.ts';

const DEFAULT_ZONE = 'us-central1-a';

export interface VmRequest {
  name: string;
  /** What the call itself asks for, and below it the user's settings. */
  options: VmOptions;
  settings: VmOptions;
  sources: ImageSources;
  /** A builder is never connected to. */
  builds?: string;
}

export type VmPlan = VmRecord & Required<Pick<VmRecord, 'made'>>;

/** Decides all about a VM, and checks what can be checked without making anything. */
export async function planVm(cloud: CloudContext, request: VmRequest, earlier?: VmRecord): Promise<VmPlan> {
  const { variables, storeId: owner } = cloud;
  const { name, settings, sources, builds } = request;
  const options = { ...earlier?.made?.wishes, ...withoutUndefined(request.options) };
  const project = chooseProject(options.project, settings.project, variables);
  const zone =
    options.zone ?? (variables.GOOGLE_ZONE || variables.CLOUDSDK_COMPUTE_ZONE || settings.zone) ?? DEFAULT_ZONE;
  // The record must go on saying where its resources are, whatever becomes of this attempt.
  if (earlier && (earlier.project !== project || earlier.zone !== zone)) {
    const next = `Leave out --project and --zone, or run \`tmux-claude vm terminate ${name}\` first.`;
    throw new Failure(
      'wrong_state',
      `${name} was begun in ${earlier.project} (${earlier.zone}), and cannot move.`,
      next,
    );
  }
  // A way in that the call names replaces that of the settings, and does not add to it.
  const { iap, allowSshFrom } = options.iap !== undefined || options.allowSshFrom ? options : settings;
  const { addressUrl: lookUpAt = ADDRESS_URL, vertex, ...chosen } = { ...settings, ...options };
  const { machineType = DEFAULTS.machineType } = chosen;
  await new Compute(project, variables).checkMachineType(zone, machineType);
  if (iap && !builds) requireGcloud(variables);

  const addressUrl = iap || allowSshFrom || builds ? undefined : lookUpAt;
  const { image, sizeGb } = await chooseImage(cloud, project, chosen.image ?? (builds && STOCK_IMAGE));
  const spec: VmSpec = {
    ...chosen,
    project,
    zone,
    owner,
    machineType,
    image,
    diskSizeGb: chosen.diskSizeGb ?? Math.max(DEFAULTS.diskSizeGb, sizeGb),
    ...(builds
      ? { forImage: true, iap: false, allowSshFrom: [], serviceAccount: undefined }
      : {
          iap,
          allowSshFrom: addressUrl ? [await callerRange(addressUrl)] : allowSshFrom,
          vertex: vertex === undefined ? undefined : splitVertex(vertex),
          vertexRoleId: earlier?.made?.spec.vertexRoleId ?? `tmuxClaudeModels_${randomBytes(8).toString('hex')}`,
        }),
    npmRegistry: sources.npmRegistry && checkedRegistry(sources.npmRegistry),
    caCertificates: sources.caBundle && (await certificatesIn(sources.caBundle)),
  };
  const cloudName = cloudNameOf(cloud, name);
  const stack = earlier?.made?.stack ?? newStack(cloudName, variables);
  return {
    name,
    project,
    zone,
    cloudName,
    owner,
    builds,
    phase: 'creating',
    keyFiles: [],
    created: earlier?.created ?? new Date().toISOString(),
    made: { stack, wishes: { ...options, project, zone }, spec, addressUrl },
  };
}

/** With none named, the newest that was baked in this project, else stock Debian. */
async function chooseImage(cloud: CloudContext, project: string, named: string | undefined) {
  const suits = (image: ImageRecord) => image.isReady && (named ? image.name === named : image.project === project);
  for (const record of allImages(cloud).filter(suits)) {
    const found = await fetchImage(cloud, record);
    if (found) return { image: imageIdOf(record), sizeGb: found.diskSizeGb };
  }
  return { image: named ?? STOCK_IMAGE, sizeGb: 0 };
}

function withoutUndefined(options: VmOptions): VmOptions {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}
