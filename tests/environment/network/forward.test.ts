import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { listenOnLocalhost } from '../../../src/environment/network/localhost.ts';
import { createWorld, eventually } from '../../world/world.ts';
import { killRelay, startServer } from './servers.ts';

/** It answers only when its client has ended, so both directions must end by themselves. */
const ECHO = `require('net').createServer({ allowHalfOpen: true }, (socket) => {
  const chunks = [];
  socket.on('data', (chunk) => chunks.push(chunk)).on('end', () => socket.end(Buffer.concat(chunks)));
}).listen(process.argv[1], '127.0.0.1', () => console.log('up'))`;

async function isFree(port) {
  const listener = await listenOnLocalhost(port, () => {});
  listener?.close();
  return listener !== undefined;
}

const exchange = (port, bytes) => buffer(connect({ host: '127.0.0.1', port, allowHalfOpen: true }).end(bytes));

describe.skipIf(!process.env.TEST_DOCKER_HOST)('forward', () => {
  let world;
  const serveInside = (port) =>
    world.sh(
      'box',
      `node -e "${ECHO}" ${port} >/tmp/up 2>&1 </dev/null &\nuntil grep -q up /tmp/up; do sleep 0.02; done; rm /tmp/up`,
    );
  beforeAll(async () => {
    world = await createWorld({ environment: 'docker' });
    await world.call('env_create', { name: 'box' });
  });
  afterAll(() => world?.close());

  test('carries bytes both ways, over restarts of the relay, the hub and the container', async () => {
    const { port } = await startServer();
    const { stdout, stderr } = await world.cli(['forward', 'box', String(port)]);
    const [{ localPort }] = (await world.call('forward_list')).forwards;
    expect(localPort).not.toBe(port);
    expect(stdout).toBe(`Port ${port} of box is at http://localhost:${localPort}`);
    expect(stderr).toContain(`is at ${localPort} on this machine`);
    expect(await world.call('forward', { name: 'box', port })).toMatchObject({ localPort });
    expect(await exchange(localPort, 'nobody listens').then(String, () => '')).toBe('');

    await serveInside(port);
    const bytes = randomBytes(3_000_000);
    expect((await exchange(localPort, bytes)).equals(bytes)).toBe(true);
    await killRelay(world, 'box');
    expect(String(await exchange(localPort, 'new relay'))).toBe('new relay');
    await world.cli(['hub', 'stop']);
    await world.call('env_list');
    expect(String(await exchange(localPort, 'new hub'))).toBe('new hub');
    await world.call('env_stop', { name: 'box' });
    await world.call('env_start', { name: 'box' });
    await serveInside(port);
    expect(String(await exchange(localPort, 'started again'))).toBe('started again');

    const held = connect({ host: '127.0.0.1', port: localPort }).on('error', () => {});
    await once(held.resume(), 'connect');
    expect((await world.cli(['forward', 'box', String(port), '--stop'])).stdout).toBe('Stopped forwarding 1 port.');
    await eventually(() => held.closed);
    expect(await isFree(localPort)).toBe(true);
  });

  test('says what is wrong with a call', async () => {
    const { port } = await startServer();
    const codeOf = async (name, input) => (await world.refusal(name, input)).code;
    expect(await codeOf('forward', { name: 'box', port: 3000, localPort: port })).toBe('already_exists');
    expect(await codeOf('forward', { name: 'box', port: 65_536 })).toBe('invalid_argument');
    expect(await codeOf('forward', { name: 'exec_9', port: 3000 })).toBe('not_found');
    expect(await codeOf('forward_stop', { name: 'box', port: 3000 })).toBe('not_found');
    expect(await world.call('forward_list')).toEqual({ forwards: [] });
  });

  test('ends with the hierarchy that it was opened for, unless another has asked for it too', async () => {
    const { instanceId } = await world.spawn({ environment: 'box' });
    const { localPort } = await world.call('forward', { name: instanceId, port: (await startServer()).port });
    const { port } = await startServer();
    const shared = await world.call('forward', { name: instanceId, port });
    await world.call('forward', { name: 'box', port });
    await world.call('terminate', { instanceId });
    await eventually(() => isFree(localPort));
    expect(await world.call('forward_stop', { name: 'box' })).toMatchObject({
      stopped: [{ port, localPort: shared.localPort }],
    });
  });
});
