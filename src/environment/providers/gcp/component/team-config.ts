import * as z from 'zod';
import { describeIssue } from '../../../../protocol/fields.ts';
import * as vm from '../../../../protocol/vm-fields.ts';

const member = z.strictObject({
  name: vm.cloudName(30),
  identity: z.string().regex(/^((user|group|serviceAccount):)?[^\s:@]+@[^\s@]+$/, {
    error: 'must be an email address, after "group:" or "serviceAccount:" unless it is a user\'s',
  }),
  sshPublicKey: z
    .string()
    .trim()
    .regex(/^(ssh-(ed25519|rsa)|ecdsa-sha2-nistp\d+) [A-Za-z0-9+/]+=*( [^\n]*)?$/, {
      error: 'must be one line of a .pub file, such as "ssh-ed25519 AAAA…"',
    }),
  machineType: vm.machineType.optional(),
  diskSizeGb: vm.vmOptions.shape.diskSizeGb,
  spot: z.boolean().optional(),
  protectDisk: z.boolean().optional(),
});

const teamConfig = vm.vmSettings
  .omit({ network: true, subnetwork: true, serviceAccount: true, addressUrl: true })
  .extend({
    name: vm.cloudName(20),
    project: vm.project,
    zone: vm.zone,
    npmRegistry: z.url().optional(),
    listVms: z.boolean().default(true),
    members: z.array(member).refine((all) => new Set(all.map(({ name }) => name)).size === all.length, {
      error: 'must all have different names',
    }),
  })
  .refine(({ iap, allowSshFrom }) => iap !== false || allowSshFrom, {
    path: ['iap'],
    error: 'can be false only with allowSshFrom, or nobody could connect',
  });

export type TeamConfig = z.input<typeof teamConfig>;

export function parseTeamConfig(given: unknown): z.output<typeof teamConfig> {
  const parsed = teamConfig.safeParse(given, { reportInput: true });
  if (parsed.success) return parsed.data;
  throw new Error(`The team's config is not valid: ${parsed.error.issues.map(describeIssue).join('; ')}.`);
}
