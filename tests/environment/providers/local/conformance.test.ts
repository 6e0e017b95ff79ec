import { describe } from 'vitest';
import { hasTmux } from '../../../bed/components.ts';
import { conformance } from '../conformance.ts';

describe.skipIf(!hasTmux)('the local provider', () => {
  conformance((world, name) => world.call('env_create', { name, kind: 'local' }));
});
