import { randomBytes } from 'node:crypto';
import { Failure } from '../../../platform/failure.ts';
import { splitVertex } from '../../../protocol/vm-fields.ts';
import { newStack } from '../../pulumi/run-job.ts';
import { certificatesIn, checkedRegistry } from '../docker/recipe.ts';
import type { ImageSources } from '../provider.ts';
import { ADDRESS_URL, callerRange } from './caller-address.ts';
import type { VmSpec } from './component/args.ts';
import { Compute } from './google/compute.ts';
import { chooseProject } from './google/project.ts';
import { allImages, findImage, imageIdOf } from './image-records.ts';
import { DEFAULTS, STOCK_IMAGE } from './labels.ts';
import { requireGcloud } from './ssh-access.ts';
import { cloudNameOf, type Site, type VmRecord, type Wishes } from './vm.ts';

const DEFAULT_ZONE = 'us-central1-a';

export interface Order {
  name: string;
  /** What the call itself asks for, and below it the user's settings. */
  wishes: Wishes;
  settings: Wishes;
  sources: ImageSources;
  /** A builder is never connected to. */
  builds?: string;
}

export type Design = VmRecord & Required<Pick<VmRecord, 'made'>>;

/** Decides all about a VM, and checks what can be checked without making anything. */
export async function design(site: Site, order: Order, earlier?: VmRecord): Promise<Design> {
  const { variables, storeId: owner } = site;
  const { name, settings, sources, builds } = order;
  const wishes = { ...earlier?.made?.wishes, ...withoutGaps(order.wishes) };
  const project = chooseProject(wishes.project, settings.project, variables);
  const zone =
    wishes.zone ?? (variables.GOOGLE_ZONE || variables.CLOUDSDK_COMPUTE_ZONE || settings.zone) ?? DEFAULT_ZONE;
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
  const { iap, allowSshFrom } = wishes.iap !== undefined || wishes.allowSshFrom ? wishes : settings;
  const { addressUrl: lookUpAt = ADDRESS_URL, vertex, ...chosen } = { ...settings, ...wishes };
  const { machineType = DEFAULTS.machineType } = chosen;
  const compute = new Compute(project, variables);
  await compute.checkMachineType(zone, machineType);
  if (iap && !builds) requireGcloud(variables);

  const addressUrl = iap || allowSshFrom || builds ? undefined : lookUpAt;
  const { image, sizeGb } = await chooseImage(site, project, chosen.image ?? (builds && STOCK_IMAGE));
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
  const cloudName = cloudNameOf(site, name);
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
    made: { stack, wishes: { ...wishes, project, zone }, spec, addressUrl },
  };
}

/** With none named, the newest that was baked in this project, else stock Debian. */
async function chooseImage(site: Site, project: string, named: string | undefined) {
  const ours = named ? [findImage(site, named) ?? []].flat() : allImages(site).filter((one) => one.project === project);
  for (const record of ours.filter(({ isReady }) => isReady)) {
    const found = await new Compute(record.project, site.variables).image(record.cloudName);
    if (found) return { image: imageIdOf(record), sizeGb: found.diskSizeGb };
  }
  return { image: named ?? STOCK_IMAGE, sizeGb: 0 };
}

function withoutGaps(wishes: Wishes): Wishes {
  return Object.fromEntries(Object.entries(wishes).filter(([, value]) => value !== undefined));
}
