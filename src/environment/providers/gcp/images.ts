import { createHash } from 'node:crypto';
import { Failure, toFailure } from '../../../platform/failure.ts';
import type { Action } from '../../pulumi/job.ts';
import { newStack, runJob } from '../../pulumi/run-job.ts';
import { lastLines, SET_UP_MS } from './boot.ts';
import { provision } from './create.ts';
import { destroyVm } from './destroy.ts';
import { Compute } from './google/compute.ts';
import { findImage, forgetImage, type ImageRecord, saveImage } from './image-records.ts';
import { powerOf } from './instance-facts.ts';
import { design, type Order } from './plan-vm.ts';
import { powerOff } from './power.ts';
import { cloudNameOf, pulumiRoot, requireLabel, type Site, Vm, type Wishes } from './vm.ts';
import { inTurn } from './vm-lock.ts';
import { watch } from './watch.ts';

const BUILDER: Wishes = { spot: false, idleMinutes: 15, maxRunHours: 2 };
const CLEAN_DISK_GB = 20;

interface Baking extends Omit<Order, 'builds'> {
  source?: Vm;
  description?: string;
}

/** Bakes on a builder, from stock Debian or a copy of a stopped VM's disk, so the VM itself keeps its credentials. */
export function bakeImage(site: Site, { name, source, description, ...order }: Baking): Promise<ImageRecord> {
  const builder = Vm.of(site, `builder-${createHash('sha256').update(name).digest('hex').slice(0, 8)}`);
  return inTurn(builder, async () => {
    const earlier = findImage(site, name);
    if (earlier?.isReady) {
      throw new Failure('already_exists', `There already is an image named ${name}.`, 'Choose another name.');
    }
    const copied = source && (await copyOf(source));
    const wishes = { diskSizeGb: CLEAN_DISK_GB, ...order.wishes, ...copied?.wishes, ...BUILDER };
    const designed = await design(site, { ...order, name: builder.name, wishes, builds: name });
    designed.made.spec.sourceDisk = copied?.disk;
    if (earlier) await deleteImage(site, earlier);
    if (builder.exists) await destroyVm(builder);

    await provision(builder, designed);
    try {
      await awaitSetUp(builder);
      await powerOff(builder);
      return await capture(site, builder, name, description);
    } finally {
      // If this fails, `vm list` goes on showing the builder.
      await destroyVm(builder).catch((error) => site.progress(`${builder.name} is left: ${toFailure(error).message}`));
    }
  });
}

export async function deleteImage(site: Site, image: ImageRecord): Promise<void> {
  const { name, project, cloudName } = image;
  const compute = new Compute(project, site.variables);
  const found = await compute.image(cloudName);
  if (found) requireLabel('image', image, found);
  await runImageJob(site, image, { verb: 'destroy' });
  if (await compute.image(cloudName)) {
    throw new Failure(
      'cloud_failed',
      `Pulumi's state did not know the image ${name}, so it is left and still bills.`,
      `Run \`gcloud compute images delete ${cloudName} --project ${project}\`, and then this again.`,
    );
  }
  forgetImage(site, image);
}

export function runImageJob(site: Site, { name, stack }: ImageRecord, action: Action) {
  return runJob({ root: pulumiRoot(site), stack, subject: name, action }, site.variables, site.progress);
}

async function copyOf(source: Vm): Promise<{ disk: string; wishes: Wishes }> {
  const { name, project, zone, made } = source.record;
  const instance = await source.look();
  if (instance && powerOf(instance) !== 'stopped') {
    const next = `Run \`tmux-claude vm stop ${name}\` first.`;
    throw new Failure('wrong_state', `An image is made from a stopped VM, and ${name} is ${powerOf(instance)}.`, next);
  }
  const disk = await source.compute.disk(source.record);
  if (!disk) throw new Failure('not_found', `The disk of ${name} no longer exists.`, 'See `tmux-claude vm list`.');
  const { machineType, network, subnetwork } = made?.spec ?? {};
  const wishes = { project, zone, machineType, network, subnetwork, diskSizeGb: disk.sizeGb, diskType: disk.type };
  return { disk: diskOf(source), wishes };
}

/** A builder lets nobody in, so it reports on its serial port. */
async function awaitSetUp(builder: Vm): Promise<void> {
  let log = '';
  let told = 0;
  const status = await watch(async () => {
    const output = await builder.compute.serialOutput(builder.record);
    if (!output) {
      const instance = await builder.look();
      return !instance || powerOf(instance) === 'stopped' ? 'stopped' : undefined;
    }
    log = output;
    const steps = [...log.matchAll(/==> (.*)/g)];
    for (const [, step = ''] of steps.slice(told)) builder.progress(step);
    told = steps.length;
    return /tmux-claude-setup-status: (\d+)\D/.exec(log)?.[1];
  }, SET_UP_MS);
  if (status === '0') return;
  const what = status && status !== 'stopped' ? 'failed' : 'did not end';
  const message = `The set-up of the builder ${what}. Its log ends:\n${lastLines(log)}`;
  throw new Failure('startup_failed', message, 'No image was made. Remove the cause, and try again.');
}

async function capture(site: Site, builder: Vm, name: string, description?: string): Promise<ImageRecord> {
  const { project, owner } = builder.record;
  const cloudName = cloudNameOf(site, name);
  // A VM may have the same name, and none has a dot in it.
  const stack = newStack(`${cloudName}.image`, site.variables);
  const image = { name, project, cloudName, owner, stack, isReady: false, created: new Date().toISOString() };
  saveImage(site, image);
  const program = { image: { name: cloudName, project, owner, description, sourceDisk: diskOf(builder) } };
  await runImageJob(site, image, { verb: 'up', program });
  saveImage(site, { ...image, isReady: true });
  return image;
}

function diskOf({ record }: Vm): string {
  return `projects/${record.project}/zones/${record.zone}/disks/${record.cloudName}`;
}
