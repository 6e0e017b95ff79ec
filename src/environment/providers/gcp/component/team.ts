import { InstanceIAMMember } from '@pulumi/gcp/compute/instanceIAMMember.js';
import { Network } from '@pulumi/gcp/compute/network.js';
import { Subnetwork } from '@pulumi/gcp/compute/subnetwork.js';
import { TunnelInstanceIAMMember } from '@pulumi/gcp/iap/tunnelInstanceIAMMember.js';
import { IAMCustomRole } from '@pulumi/gcp/projects/iamcustomRole.js';
import { IAMMember } from '@pulumi/gcp/projects/iammember.js';
import type * as pulumi from '@pulumi/pulumi';
import { splitVertex } from '../../../../protocol/vm-fields.ts';
import { MEMBER_LABEL } from '../labels.ts';
import { ClaudeDevVm } from './claude-dev-vm.ts';
import { parseTeamConfig, type TeamConfig } from './team-config.ts';
import { vertexAccount } from './vertex-account.ts';

const SUBNET_RANGE = '10.90.0.0/20';
const OWN_VM_PERMISSIONS = ['get', 'start', 'stop', 'getGuestAttributes', 'getSerialPortOutput'];

/** Declares one network, and on it a VM for each member that only they can use. Returns the VMs by member. */
export function defineTeam(config: TeamConfig): Record<string, ClaudeDevVm> {
  const { name: team, members, listVms, vertex: vertexText, ...shared } = parseTeamConfig(config);
  const { project, zone, iap = !shared.allowSshFrom } = shared;
  const prefix = `tc-${team}`;

  const network = new Network(prefix, { name: prefix, project, autoCreateSubnetworks: false });
  const subnetwork = new Subnetwork(prefix, {
    name: prefix,
    project,
    network: network.id,
    region: zone.slice(0, zone.lastIndexOf('-')),
    ipCidrRange: SUBNET_RANGE,
  });
  const vertex = vertexText === undefined ? undefined : splitVertex(vertexText);
  const serviceAccount = vertex && vertexAccount(prefix, { project, vertexProject: vertex.project });

  const role = (purpose: string, title: string, verbs: string[]) =>
    new IAMCustomRole(`${prefix}-${purpose}`, {
      project,
      title,
      roleId: `tmuxClaude_${team.replaceAll('-', '_')}_${purpose}`,
      permissions: verbs.map((verb) => `compute.instances.${verb}`),
    }).name;
  const useRole = role('use', 'Use a tmux-claude VM', OWN_VM_PERMISSIONS);
  // A search by label is a listing, and GCP grants that only on a whole project.
  if (listVms) {
    const listRole = role('list', 'Find a tmux-claude VM', ['list']);
    // One for each identity: members may share one, and removing either would take the grant from both.
    for (const member of new Set(members.map(({ identity }) => principalOf(identity)))) {
      new IAMMember(`${prefix}-list-${member}`, { project, role: listRole, member });
    }
  }

  const declare = ({ name: memberName, identity, sshPublicKey, ...own }: (typeof members)[number]) => {
    const name = `${prefix}-${memberName}`;
    const vm = new ClaudeDevVm(name, {
      ...shared,
      ...own,
      iap,
      vertex,
      serviceAccount,
      network: network.id,
      subnetwork: subnetwork.id,
      sshPublicKeys: [sshPublicKey],
      owner: `team-${team}`,
      labels: { [MEMBER_LABEL]: memberName },
    });
    const member = principalOf(identity);
    // Grants die with their instance. Its name is the same after a replacement, so they are tied to its id.
    const onInstance = (role: pulumi.Input<string>) => ({
      project,
      zone,
      role,
      member: vm.instance.instanceId.apply(() => member),
    });
    const options = { parent: vm, deleteBeforeReplace: true };
    new InstanceIAMMember(name, { ...onInstance(useRole), instanceName: vm.instance.name }, options);
    if (iap) {
      const grant = { ...onInstance('roles/iap.tunnelResourceAccessor'), instance: vm.instance.name };
      new TunnelInstanceIAMMember(name, grant, options);
    }
    return [memberName, vm] as const;
  };
  return Object.fromEntries(members.map(declare));
}

function principalOf(identity: string): string {
  return identity.includes(':') ? identity : `user:${identity}`;
}
