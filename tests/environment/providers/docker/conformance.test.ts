import { describe } from 'vitest';
import { dockerHost } from '../../../bed/components.ts';
import { conformance } from '../conformance.ts';

describe.skipIf(!dockerHost)('the docker provider', () => {
  conformance((world, name) => world.call('env_create', { name, kind: 'docker' }));
});
