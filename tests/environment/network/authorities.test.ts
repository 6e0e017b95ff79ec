import { describe, expect, test } from 'vitest';
import { runsIn } from '../../automation/workflow/runs.ts';
import { deriveImage, dockerHost } from '../../bed/components.ts';
import { newWorld } from '../../world/fixture.ts';
import { bash } from '../../world/model.ts';
import { eventually } from '../../world/world.ts';
import { makeCertificate } from './servers.ts';

const BUNDLE = '/tmp/authority.pem';
const SERVER = `
  const [key, cert] = ['key', 'authority'].map((name) => fs.readFileSync('/tmp/' + name + '.pem'));
  https.createServer({ key, cert }, (_, response) => response.end('trusted')).listen(8443, () => console.log('up'));`;

describe.skipIf(!dockerHost)("an image's extra certificate authorities", () => {
  test('are named to its instances, and trusted by the requests of a workflow', async () => {
    const world = await newWorld({ environment: 'docker' });
    await world.spawn({ image: await deriveImage(`ENV NODE_EXTRA_CA_CERTS=${BUNDLE}`) });
    expect(await world.act('exec_1', bash('env | grep EXTRA_CA_CERTS'))).toBe(`NODE_EXTRA_CA_CERTS=${BUNDLE}`);

    const { key, cert } = makeCertificate('localhost');
    await world.sh('exec_1', `echo '${key}' > /tmp/key.pem; echo '${cert}' > ${BUNDLE}`);
    await world.sh('exec_1', `setsid node -e "${SERVER}" > /tmp/server.log 2>&1 &`);
    await eventually(async () => (await world.sh('exec_1', 'cat /tmp/server.log')) === 'up');
    const fetching = "workflow: [http_request: 'https://localhost:8443/']";
    const fetch = () => runsIn(world).run(fetching, { instanceId: 'exec_1' });
    expect(await fetch()).toMatchObject({ status: 'completed' });

    await world.sh('exec_1', `rm ${BUNDLE}; mkdir ${BUNDLE}`);
    expect((await fetch()).error).toMatch(/self.signed certificate/);
  });
});
