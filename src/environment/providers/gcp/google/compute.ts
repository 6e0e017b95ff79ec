import * as z from 'zod';
import { Failure } from '../../../../platform/failure.ts';
import { fetchText } from '../../../../platform/http.ts';
import { parseObject } from '../../../../platform/json.ts';
import { accessToken } from './access-token.ts';
import { explain } from './explain.ts';
import { entries, type Instance, instance, labels, lastPart } from './instance.ts';
import type { Variables } from './variables.ts';

const ENDPOINT = 'https://compute.googleapis.com/compute/v1/';
const SEE_CONSOLE = 'Try again, or look at the project in the Google Cloud console.';

const disk = z.object({ labels, sizeGb: z.coerce.number(), type: lastPart });
const image = z.object({ labels, diskSizeGb: z.coerce.number(), archiveSizeBytes: z.coerce.number().optional() });
const operation = z.object({
  name: z.string(),
  error: z.object({ errors: z.array(z.object({ message: z.string() })) }).optional(),
});
const listing = z.object({
  items: z.record(z.string(), z.object({ instances: z.array(instance).default([]) })).default({}),
  nextPageToken: z.string().optional(),
});

export type Disk = z.infer<typeof disk>;
type Operation = z.infer<typeof operation>;

/** A zonal resource of one project. */
export interface ZonalResource {
  zone: string;
  cloudName: string;
}

/** The few calls of the Compute Engine API that using a VM takes. Making and removing things is left to Pulumi. */
export class Compute {
  constructor(
    private readonly project: string,
    private readonly variables: Variables,
  ) {}

  instance({ zone, cloudName }: ZonalResource): Promise<Instance | undefined> {
    return this.#find(instance, `zones/${zone}/instances/${cloudName}`);
  }

  disk({ zone, cloudName }: ZonalResource) {
    return this.#find(disk, `zones/${zone}/disks/${cloudName}`);
  }

  image(name: string) {
    return this.#find(image, `global/images/${name}`);
  }

  /** One cheap call that finds bad credentials, a disabled API and a wrong project, zone or machine type. */
  async checkMachineType(zone: string, type: string): Promise<void> {
    await this.#require(z.object({}), 'GET', `zones/${zone}/machineTypes/${type}`);
  }

  async instancesWithLabel(label: string): Promise<Instance[]> {
    const found: Instance[] = [];
    let pageToken: string | undefined;
    do {
      const query = new URLSearchParams({ filter: `labels.${label}:*`, ...(pageToken && { pageToken }) });
      const page = await this.#require(listing, 'GET', `aggregated/instances?${query}`);
      found.push(...Object.values(page.items).flatMap(({ instances }) => instances));
      pageToken = page.nextPageToken;
    } while (pageToken);
    return found;
  }

  power({ zone, cloudName }: ZonalResource, verb: 'start' | 'resume' | 'stop'): Promise<Operation> {
    return this.#require(operation, 'POST', `zones/${zone}/instances/${cloudName}/${verb}`);
  }

  /** Fails if the operation has. A team member may not be allowed to see it, and then learns nothing. */
  async checkOperation({ zone }: ZonalResource, { name }: Operation): Promise<void> {
    const now = await this.#find(operation, `zones/${zone}/operations/${name}`).catch(() => undefined);
    if (now?.error) throw explain(now.error.errors.map(({ message }) => message).join(' '), SEE_CONSOLE);
  }

  /** Since its last start. A team member may not be allowed to ask, and then learns nothing. */
  async wasPreempted({ id, zone, lastStartTimestamp = '' }: Instance): Promise<boolean> {
    const filter = 'operationType="compute.instances.preempted"';
    const page = z.object({ items: z.array(z.object({ targetId: z.string(), insertTime: z.string() })).default([]) });
    const path = `zones/${zone}/operations?${new URLSearchParams({ filter })}`;
    const found = await this.#find(page, path).catch(() => undefined);
    return (
      found?.items.some(
        ({ targetId, insertTime }) => targetId === id && Date.parse(insertTime) >= Date.parse(lastStartTimestamp),
      ) ?? false
    );
  }

  /** As the guest agent has published them, if it has yet. */
  async hostKeys({ zone, cloudName }: ZonalResource): Promise<string[]> {
    const path = `zones/${zone}/instances/${cloudName}/getGuestAttributes?queryPath=hostkeys%2F`;
    const answer = await this.#find(z.object({ queryValue: entries.optional() }), path);
    return answer?.queryValue?.items.map(({ key, value }) => `${key} ${value}`) ?? [];
  }

  /** Empty while the port is not ready: when the instance is stopped, and for a moment after it has started. */
  async serialOutput({ zone, cloudName }: ZonalResource): Promise<string> {
    const answer = await this.#call('GET', `zones/${zone}/instances/${cloudName}/serialPort?port=1`);
    if (answer.status === 404 || (answer.status === 400 && answer.text.includes('is not ready'))) return '';
    return read(z.object({ contents: z.string().default('') }), answer).contents;
  }

  async #find<T>(schema: z.ZodType<T>, path: string): Promise<T | undefined> {
    const answer = await this.#call('GET', path);
    return answer.status === 404 ? undefined : read(schema, answer);
  }

  async #require<T>(schema: z.ZodType<T>, method: string, path: string): Promise<T> {
    return read(schema, await this.#call(method, path));
  }

  async #call(method: string, path: string) {
    // The variable is that of Pulumi's provider, so one setting moves both.
    const endpoint = (this.variables.GOOGLE_COMPUTE_CUSTOM_ENDPOINT || ENDPOINT).replace(/\/$/, '');
    const headers = { authorization: `Bearer ${await accessToken(this.variables)}` };
    return fetchText(`${endpoint}/projects/${this.project}/${path}`, { method, headers });
  }
}

function read<T>(schema: z.ZodType<T>, { ok, status, text }: Awaited<ReturnType<typeof fetchText>>): T {
  const body = parseObject(text);
  if (!ok) {
    const said = z.object({ error: z.object({ message: z.string() }) }).safeParse(body).data?.error.message;
    const message = said ?? `The Compute Engine API answered with status ${status}.`;
    throw status >= 500 || status === 429
      ? new Failure('unreachable', message, 'Try again in a moment.')
      : explain(message, SEE_CONSOLE);
  }
  const parsed = schema.safeParse(body);
  if (parsed.success) return parsed.data;
  throw new Failure('cloud_failed', 'The Compute Engine API gave an answer of an unknown shape.', SEE_CONSOLE);
}
