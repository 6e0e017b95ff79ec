import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connect as connectEngine } from '../../../../src/environment/providers/docker/engine.ts';
import { pullImage } from '../../../../src/environment/providers/docker/image.ts';
import { dockerProvider } from '../../../../src/environment/providers/docker/provider.ts';
import { takeHangLimitFrom } from '../../../../src/platform/hang-limit.ts';
import { dockerHost } from '../../../bed/components.ts';
import { eventually } from '../../../world/world.ts';
import { proxyEngine } from './engine-proxy.ts';
import { createAddress, engine, engineSocket, failureOf, requestFor, scratchFolder } from './fixture.ts';

const HEAD = 'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n';

/** The test engine, except that requests which match go to `answer`, and stay open. */
async function engineWith(pattern, answer = () => {}) {
  const held = new Set();
  const server = createServer({ allowHalfOpen: true }, (client) => {
    client.on('error', () => {});
    client.once('data', (request) => {
      if (pattern.test(request.toString().split('\r')[0])) {
        held.add(client.on('end', () => held.delete(client.end())));
        return answer(client);
      }
      const upstream = connect(engineSocket).on('error', () => client.destroy());
      upstream.write(request);
      client.pipe(upstream).pipe(client);
    });
  });
  const path = join(scratchFolder(), 'engine.sock');
  await once(server.listen(path), 'listening');
  onTestFinished(() => {
    server.close();
    for (const client of held) client.destroy();
  });
  return { endpoint: `unix://${path}`, held };
}

function withHangLimit(seconds) {
  takeHangLimitFrom(() => seconds);
  onTestFinished(() => takeHangLimitFrom(() => 45));
}

describe.skipIf(!dockerHost)('an engine that falls silent', () => {
  test('is named by every call, before its answer or in the middle of it, and no connection stays open', async () => {
    const address = await createAddress();
    const cases = [
      [/\/json/, 'status'],
      [/\/start/, 'start'],
      [/\/stop/, 'stop'],
      [/^DELETE/, 'destroy'],
      [/\/exec HTTP|\/exec\?/, 'open'],
      [/\/images\//, 'create'],
      [/\/containers\/create/, 'create'],
    ].flatMap(([pattern, method]) => [
      [pattern, method],
      [pattern, method, (client) => client.write(`${HEAD}{"Id":`)],
    ]);
    withHangLimit(2);
    const check = async ([pattern, method, answer]) => {
      const { endpoint, held } = await engineWith(pattern, answer);
      const given =
        method === 'create' ? requestFor({ variables: { DOCKER_HOST: endpoint } }) : { ...address, endpoint };
      expect(await failureOf(dockerProvider[method](given, ['true']))).toMatchObject({
        code: 'engine_unavailable',
        message: `The Docker engine at ${endpoint} does not answer (no answer in time).`,
      });
      await eventually(() => held.size === 0, `${method} has hung up`);
    };
    await Promise.all([...cases, [/\/exec\/\w+\/start/, 'open']].map(check));
  });

  test('ends a pull, which otherwise may take as long as it reports progress', async () => {
    withHangLimit(1);
    const line = '{"status":"Downloading","progress":"[=> ]"}\n';
    const slowly = (client) => {
      let lines = 0;
      client.write(HEAD);
      const timer = setInterval(() => (++lines < 25 ? client.write(line) : clearInterval(timer) || client.end()), 400);
    };
    const pull = async (pattern, answer) => {
      const { endpoint } = await engineWith(pattern, answer);
      const watcher = { progress: () => {}, signal: new AbortController().signal };
      return pullImage(connectEngine(endpoint), 'made-up:1', watcher).catch((error) => error);
    };
    const brokenOff = (client) => client.write(HEAD + line);
    expect(
      await Promise.all([pull(/images\/create/, slowly), pull(/images\/create/, brokenOff), pull(/./, brokenOff)]),
    ).toMatchObject([
      undefined,
      {
        message: expect.stringMatching(
          /^The Docker engine at unix:\S+ (has reported nothing of a pull for 8 s|does not answer)/,
        ),
      },
      { code: 'engine_unavailable' },
    ]);
  });
});

describe.skipIf(!dockerHost)('a paused container', () => {
  const containerOf = ({ container }) => engine.docker.getContainer(container);

  test('is stopped, also by an engine that refuses at first, and is removed', async () => {
    const address = await createAddress();
    let refusals = 1;
    const answer = (path) =>
      /\/stop/.test(path) && refusals-- > 0 ? { status: 500, json: { message: 'paused' } } : undefined;
    for (const { endpoint } of [engine, await proxyEngine({ answer })]) {
      await containerOf(address).pause();
      await dockerProvider.stop({ ...address, endpoint });
      expect((await containerOf(address).inspect()).State.Status).toBe('exited');
      await dockerProvider.start(address);
    }
    await containerOf(address).pause();
    await dockerProvider.destroy(address);
    expect(await dockerProvider.status(address)).toBe('missing');
  });
});
