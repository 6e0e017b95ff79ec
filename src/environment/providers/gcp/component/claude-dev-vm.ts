import { Disk } from '@pulumi/gcp/compute/disk.js';
import { Firewall, type FirewallArgs } from '@pulumi/gcp/compute/firewall.js';
import { Instance } from '@pulumi/gcp/compute/instance.js';
import * as pulumi from '@pulumi/pulumi';
import { DEFAULTS, STOCK_IMAGE, VM_USER } from '../defaults.ts';
import type { Access } from '../google/instance.ts';
import { ACCESS_KEY, OWNER_LABEL } from '../labels.ts';
import type { VmSpec } from './args.ts';
import { startupScript } from './startup-script.ts';
import { vertexAccount } from './vertex-account.ts';

type Computed = 'network' | 'subnetwork' | 'serviceAccount';
export type ClaudeDevVmArgs = Omit<VmSpec, Computed> & { [K in Computed]?: pulumi.Input<string> };

const IAP_RANGE = '35.235.240.0/20';
// The lower number wins. The `default` network's own rules, which open SSH to all, are at 65534.
const ALLOW_PRIORITY = 900;
const DENY_PRIORITY = 1000;

/** A VM for Claude Code that stops by itself. `name` is that of its instance, its disk and its network tag. */
export class ClaudeDevVm extends pulumi.ComponentResource {
  readonly disk: Disk;
  readonly instance: Instance;

  constructor(name: string, args: ClaudeDevVmArgs, options?: pulumi.ComponentResourceOptions) {
    super('tmux-claude:gcp:ClaudeDevVm', name, {}, options);
    const { project, zone, network = 'default', subnetwork, sourceDisk, vertex } = args;
    const labels = { ...args.labels, [OWNER_LABEL]: args.owner };
    const access: Access = { iap: args.iap ?? false, sshPort: args.sshPort ?? DEFAULTS.sshPort, vertex };
    // Names are fixed, so that an interrupted run can find what it made. So an old resource must go before its successor.
    const child = { parent: this, deleteBeforeReplace: true };

    this.disk = new Disk(
      name,
      {
        name,
        project,
        zone,
        labels,
        ...(sourceDisk ? { sourceDisk } : { image: args.image ?? STOCK_IMAGE }),
        size: args.diskSizeGb ?? DEFAULTS.diskSizeGb,
        type: args.diskType ?? DEFAULTS.diskType,
      },
      { ...child, protect: args.protectDisk ?? true, ignoreChanges: ['image', 'sourceDisk'] },
    );

    const rule = (suffix: string, rest: Omit<FirewallArgs, 'network'>) =>
      new Firewall(
        `${name}-${suffix}`,
        { name: `${name}-${suffix}`, project, network, direction: 'INGRESS', targetTags: [name], ...rest },
        child,
      );
    const rules = [
      rule('deny', { priority: DENY_PRIORITY, sourceRanges: ['0.0.0.0/0'], denies: [{ protocol: 'all' }] }),
    ];
    const sourceRanges = [...(args.allowSshFrom ?? []), ...(access.iap ? [IAP_RANGE] : [])];
    if (sourceRanges.length > 0) {
      const allows = [{ protocol: 'tcp', ports: [String(access.sshPort)] }];
      rules.push(rule('ssh', { priority: ALLOW_PRIORITY, sourceRanges, allows }));
    }

    const email =
      args.serviceAccount ??
      (vertex && vertexAccount(name, { project, vertexProject: vertex.project, roleId: args.vertexRoleId }, child));

    // There is no `desiredStatus`: with one, an update would wake a VM that has stopped.
    this.instance = new Instance(
      name,
      {
        name,
        project,
        zone,
        labels,
        tags: [name],
        machineType: args.machineType ?? DEFAULTS.machineType,
        bootDisk: { source: this.disk.selfLink, autoDelete: false },
        // Behind IAP too, the external address is the way out to package mirrors and the model.
        networkInterfaces: [{ network, subnetwork, accessConfigs: [{}] }],
        serviceAccount: email ? { email, scopes: ['cloud-platform'] } : undefined,
        shieldedInstanceConfig: { enableSecureBoot: true, enableVtpm: true, enableIntegrityMonitoring: true },
        scheduling: scheduling(args),
        allowStoppingForUpdate: true,
        metadata: metadata(args, access),
      },
      { ...child, dependsOn: rules },
    );
    this.registerOutputs({ name: this.instance.name });
  }
}

function scheduling({ spot, maxRunHours = DEFAULTS.maxRunHours }: ClaudeDevVmArgs) {
  return {
    maxRunDuration: { seconds: Math.round(maxRunHours * 3600) },
    instanceTerminationAction: 'STOP',
    ...(spot
      ? { provisioningModel: 'SPOT', preemptible: true, automaticRestart: false, onHostMaintenance: 'TERMINATE' }
      : { provisioningModel: 'STANDARD' }),
  };
}

function metadata(args: ClaudeDevVmArgs, access: Access): Record<string, string> {
  const keys = (args.sshPublicKeys ?? []).map((key) => `${VM_USER}:${key.trim()}`);
  return {
    'startup-script': startupScript(args),
    'enable-guest-attributes': 'TRUE',
    'block-project-ssh-keys': 'TRUE',
    'enable-oslogin': 'FALSE',
    ...(keys.length > 0 && { 'ssh-keys': keys.join('\n') }),
    [ACCESS_KEY]: JSON.stringify(access),
  };
}
