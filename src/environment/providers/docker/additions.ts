import type Docker from 'dockerode';
import { digestOf } from '../../../platform/digest.ts';
import { Failure } from '../../../platform/failure.ts';
import type { CreateRequest, HostAccess } from '../provider.ts';
import { RELAY_FOLDER, STORE_LABEL } from './container-spec.ts';
import { ask, type Connection, get } from './engine.ts';
import { hasIdleTimer, VM_ACTIVITY_FILE } from './on-machine.ts';
import { runProcess } from './process.ts';

export const CACHE_FOLDER = '/var/cache/tmux-claude';
const CACHE_LABEL = 'tmux-claude.cache';

type Spec = Docker.ContainerCreateOptions;

/** What a project adds to a plain container: `to` its specification, and to `finish` once it runs. */
export async function additionsFor(engine: Connection, request: CreateRequest) {
  const marksActivity = await hasIdleTimer(engine);
  const { cpus } = request.resources;
  // The engine refuses more than it has.
  const NanoCpus =
    cpus &&
    Math.round(
      Math.min(cpus, (await ask(engine, (abortSignal) => get<{ NCPU: number }>(engine, '/info', abortSignal))).NCPU) *
        1e9,
    );
  return {
    to: (spec: Spec) =>
      withAdditions({ ...spec, HostConfig: { ...spec.HostConfig, NanoCpus } }, request, marksActivity),
    finish: (container: Docker.Container) => finish(engine, container, request, marksActivity),
  };
}

function withAdditions(spec: Spec, { additions = {}, storeId, network }: CreateRequest, marksActivity: boolean): Spec {
  const { cacheKey, variables = {}, access } = additions;
  const mounts = [...(spec.HostConfig?.Mounts ?? [])];
  if (cacheKey) {
    // One user's cache is closed to another.
    const userHash = digestOf(spec.User ?? '', 6);
    const name = `tmux-claude-${storeId}-cache-${cacheKey}-${userHash}`;
    const VolumeOptions = {
      NoCopy: true,
      DriverConfig: { Name: 'local', Options: {} },
      Labels: { [STORE_LABEL]: storeId, [CACHE_LABEL]: cacheKey },
    };
    mounts.push({ Type: 'volume', Source: name, Target: CACHE_FOLDER, VolumeOptions });
  }
  if (marksActivity) mounts.push({ Type: 'bind', Source: VM_ACTIVITY_FILE, Target: VM_ACTIVITY_FILE });
  const Env = [...Object.entries(variables).map((pair) => pair.join('=')), ...(spec.Env ?? [])];
  const added = { ...spec, Env, HostConfig: { ...spec.HostConfig, Mounts: mounts } };
  return access ? withAccess(added, access, network !== undefined) : added;
}

function withAccess(spec: Spec, access: HostAccess, isConfined: boolean): Spec {
  const { HostConfig: plain = {} } = spec;
  const { privileged, network, mounts } = access;
  if (isConfined && (privileged || (network && network !== 'none'))) {
    const cause = `A container with ${privileged ? 'privileges' : `--network=${network}`} cannot be held to a network policy.`;
    throw new Failure('invalid_argument', cause, 'Leave that out of --consent, or use --network open.');
  }
  const HostConfig: Docker.HostConfig = {
    ...plain,
    Mounts: [
      ...(plain.Mounts ?? []),
      ...mounts.map(({ type, source = '', target, readOnly }) => ({
        Type: type,
        Source: source,
        Target: target,
        ReadOnly: readOnly,
      })),
    ],
    CapAdd: access.capabilities,
    SecurityOpt: [...(privileged ? [] : (plain.SecurityOpt ?? [])), ...access.securityOptions],
    ...(privileged && { Privileged: true, CapDrop: [] }),
    NetworkMode: network ?? plain.NetworkMode,
    IpcMode: access.ipc,
    ShmSize: access.sharedMemoryBytes,
    ExtraHosts: access.hosts,
    GroupAdd: access.groups,
    Devices: access.devices.map((device) => {
      const [PathOnHost, PathInContainer = PathOnHost, CgroupPermissions = 'rwm'] = device.split(':');
      return { PathOnHost, PathInContainer, CgroupPermissions };
    }),
    DeviceRequests: access.allGpus ? [{ Count: -1, Capabilities: [['gpu']] }] : undefined,
  };
  return { ...spec, Hostname: access.hostname, HostConfig };
}

async function finish(engine: Connection, container: Docker.Container, request: CreateRequest, marksActivity: boolean) {
  if (request.additions?.cacheKey) {
    // A new volume belongs to root, which needs no capability to open up what it owns.
    const options = { Cmd: ['chmod', '1777', CACHE_FOLDER], User: '0', AttachStdout: true };
    await ask(engine, async (abortSignal) => {
      const output = await (await container.exec({ ...options, abortSignal })).start({ abortSignal });
      await new Promise((resolve) => output.on('end', resolve).on('close', resolve).resume());
    });
  }
  if (!marksActivity) return;
  const script = 'mkdir -p -m 700 "$0" && ln -s "$1" "$0/active"';
  await runProcess(engine, container, ['sh', '-c', script, RELAY_FOLDER, VM_ACTIVITY_FILE]);
}
