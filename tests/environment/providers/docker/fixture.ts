import { randomBytes } from 'node:crypto';
import { chmodSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { connect } from '../../../../src/environment/providers/docker/engine.ts';
import { dockerProvider } from '../../../../src/environment/providers/docker/provider.ts';
import type { Address, CreateRequest } from '../../../../src/environment/providers/provider.ts';
import { Failure } from '../../../../src/platform/failure.ts';
import { claimStore, runLabels } from '../../../bed/claims.mjs';
import { dockerHost } from '../../../bed/components.ts';

export const engine = connect(dockerHost ?? 'unix:///nonexistent');

// A container that a test makes itself belongs to no store, so it carries the label of the run.
const createContainer = engine.docker.createContainer.bind(engine.docker);
engine.docker.createContainer = (spec) => createContainer({ ...spec, Labels: { ...spec.Labels, ...runLabels } });

export const engineSocket = engine.endpoint.slice('unix://'.length);
export const isRoot = process.getuid?.() === 0;

export const randomId = () => randomBytes(4).toString('hex');

export function scratchFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'tc-')));
  chmodSync(folder, 0o755);
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A request with a store of its own, whose containers are removed when the test ends. */
export function requestFor(changes: Partial<CreateRequest> = {}): CreateRequest {
  const request: CreateRequest = {
    name: 'box',
    storeId: randomId(),
    variables: { DOCKER_HOST: engine.endpoint },
    hostFolder: scratchFolder(),
    imageSources: {},
    resources: { memoryMb: 512, processes: 200 },
    progress: () => {},
    signal: new AbortController().signal,
    ...changes,
  };
  claimStore(request.storeId);
  onTestFinished(async () => {
    for (const { Id } of await containersOf(request)) await engine.docker.getContainer(Id).remove({ force: true });
  });
  return request;
}

export function containersOf({ storeId }: CreateRequest) {
  return engine.docker.listContainers({ all: true, filters: { name: [`tmux-claude-${storeId}-`] } });
}

export async function createAddress(changes: Partial<CreateRequest> = {}): Promise<Address> {
  return (await dockerProvider.create(requestFor(changes))).address;
}

export async function shell(address: Address, script: string): Promise<string> {
  const { stdin, stdout, exited } = await dockerProvider.open(address, ['sh', '-ec', script]);
  stdin.end();
  const [output, { code, stderr }] = await Promise.all([text(stdout), exited]);
  if (code !== 0) throw new Error(`exit code ${code}: ${output}${stderr}`);
  return output.trim();
}

export async function failureOf(call: Promise<unknown>): Promise<Failure> {
  const outcome = await call.then(
    () => new Error('expected a failure'),
    (error: unknown) => error,
  );
  if (outcome instanceof Failure) return outcome;
  throw outcome;
}
