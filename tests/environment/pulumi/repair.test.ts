import { expect, test, vi } from 'vitest';
import { gcpCloud } from '../../../src/environment/providers/gcp/pulumi-cloud.ts';
import { repair } from '../../../src/environment/pulumi/repair.ts';

test('an instance that a killed run made in place of another is entered where the other was', async () => {
  const inputs = { project: 'p', zone: 'z', name: 'dev' };
  const instance = { urn: 'instance', type: 'gcp:compute/instance:Instance', inputs };
  const deployment = {
    resources: [{ ...instance, pendingReplacement: true }, { urn: 'later' }],
    pending_operations: [{ type: 'creating', resource: instance }],
  };
  const importStack = vi.fn();
  await repair(gcpCloud, { exportStack: async () => ({ deployment }), importStack }, { unprotect: false });
  expect(importStack.mock.calls[0][0].deployment).toEqual({
    resources: [
      { ...instance, id: 'projects/p/zones/z/instances/dev', outputs: { ...inputs, __meta: '{"schema_version":"6"}' } },
      { urn: 'later' },
    ],
    pending_operations: [],
  });
});
