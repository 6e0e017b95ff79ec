import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createClient } from '../../src/fronts/library/client.ts';
import { JsonInput } from '../../src/protocol/client/json-input.ts';
import { Link } from '../../src/protocol/link/link.ts';
import { dial } from '../../src/protocol/link/socket.ts';
import { findHome, hubSocket } from '../../src/state/settings/home.ts';
import { hasTmux } from '../bed/components.ts';
import { sharedWorld } from '../world/fixture.ts';
import { bash } from '../world/model.ts';
import { eventually } from '../world/world.ts';

const MIB = 2 ** 20;
const nested = (levels) => '['.repeat(levels) + ']'.repeat(levels);
const endless = (start, piece) =>
  Readable.from(
    (function* () {
      yield start;
      for (const chunk = Buffer.from(piece.repeat(2 ** 16)); ; ) yield chunk;
    })(),
  );
/** A process that kept what it is given would run out of this. */
const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=128' };

const getWorld = sharedWorld({ light: true });

test('JSON is measured alike however it is cut up, and its id is found at either end', () => {
  const depthOf = (value) =>
    value && typeof value === 'object' ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;
  const tricky = fc.string({ unit: fc.constantFrom(...'"\\[]{},:é') });
  const property = fc.property(
    fc.oneof(fc.jsonValue(), fc.array(tricky)),
    tricky,
    fc.boolean(),
    fc.integer({ min: 1, max: 9 }),
    (params, id, isFirst, size) => {
      const message = isFirst ? { id, params } : { params, id };
      const bytes = Buffer.from(JSON.stringify(message));
      const input = new JsonInput({ bytes: Infinity, depth: 3, values: Infinity });
      for (let at = 0; at < bytes.length; at += size) input.push(bytes.subarray(at, at + size));
      expect([input.heading, input.text]).toEqual([{ id }, depthOf(message) > 3 ? '' : bytes.toString()]);
    },
  );
  fc.assert(property, { numRuns: 500 });
});

describe('the MCP server', () => {
  test('answers each line that it cannot take, goes on, and ends with its stdin', async () => {
    const world = await getWorld();
    const server = world.cli(['mcp'], { input: undefined, env: SMALL_HEAP });
    const replies = [];
    createInterface({ input: server.stdout }).on('line', (line) => replies.push(JSON.parse(line)));
    const replyTo = async (id, text) => {
      const earlier = replies.length;
      server.stdin.write(text);
      return JSON.stringify(await eventually(() => replies.slice(earlier).find((reply) => reply.id === id)));
    };
    const start = '{"method":"tools/call","params":{"name":"send","arguments":{"instanceId":"exec_1","text":';
    const send = (id, text) => replyTo(id, `${start}${text}}},"jsonrpc":"2.0","id":${id}}\n`);

    expect(await send(1, `"${'x'.repeat(11e6)}"`)).toMatch(/invalid_argument.*1 MiB.*"isError":true/);
    expect(await send(2, `"${'x'.repeat(40 * MIB)}"`)).toMatch(/invalid_argument.*16 MiB.*"isError":true/);
    expect(await send(3, nested(1e6))).toContain('100 levels');
    expect(await send(4, `[${'{},'.repeat(4e6)}1]`)).toContain('200000 values');
    expect(await send(5, JSON.stringify('\u0001'.repeat(MIB)))).toContain('Instance not found');
    expect(await replyTo(6, '{"jsonrpc":"2.0","id":6,"method":oops}\n')).toContain('-32700');
    expect(await replyTo(null, '[1]\n')).toContain('-32600');
    // This line has no end yet.
    expect(await replyTo(null, `${start}"${'x'.repeat(20 * MIB)}`)).toContain('16 MiB');
    expect(await replyTo(7, '"}},"id":7}\n')).toContain('16 MiB');

    server.stdin.end('{"jsonrpc":"2.0","id":8,"method":"ping"}\n');
    expect([(await server).exitCode, replies.at(-1)]).toEqual([0, { jsonrpc: '2.0', id: 8, result: {} }]);
  });
});

describe('on the host', () => {
  test.each([
    ['an endless text', () => endless('{"text":"', 'x'), '16 MiB'],
    ['endless nesting', () => endless('', '['), '100 levels'],
    ['an endless list', () => endless('{"a":[', '{},'), '200000 values'],
  ])('the bridge refuses %s', async (_what, input, limit) => {
    const { stdout } = await (await getWorld()).cli(['bridge', 'send', '-'], { input: input(), env: SMALL_HEAP });
    expect(JSON.parse(stdout)).toMatchObject({ code: 'invalid_argument', error: expect.stringContaining(limit) });
  });

  test('a file that never ends, or never begins, is refused', async () => {
    const world = await getWorld();
    const pipe = join(world.root, 'pipe');
    execFileSync('mkfifo', [pipe, `${pipe}.yaml`]);
    const workflow = world.refusal('workflow_run', { file: `${pipe}.yaml` });
    const results = await Promise.all([
      world.cli(['send', 'exec_1', '--file', '/dev/zero']),
      world.cli(['send', 'exec_1', '--file', '-'], { input: endless('', 'x') }),
      world.cli(['up', '--context-file', pipe]),
      world.cli(['state', 'import', '-'], { input: `{"records":${nested(1e5)}}` }),
    ]);
    const causes = ['limit of 1 MiB', 'limit of 1 MiB', 'a pipe that nothing writes to', '1000 levels'];
    expect(results).toMatchObject(causes.map((cause) => ({ exitCode: 1, stderr: expect.stringContaining(cause) })));
    expect((await workflow).message).toContain('a pipe that nothing writes to');
  });

  test('deep nesting is refused by the library, in an argument, and by the hub itself', async () => {
    const world = await getWorld();
    const refusal = { code: 'invalid_argument', message: expect.stringContaining('100 levels') };
    const circle = {};
    circle.text = circle;
    await expect(createClient({ env: world.env }).call('send', circle as never)).rejects.toMatchObject(refusal);
    expect((await world.cli(['bridge', 'send', `{"text":${nested(50_000)}}`])).stdout).toContain('100 levels');

    await world.call('list');
    const socket = await dial(hubSocket(findHome(world.env)));
    const link = new Link({ input: socket, output: socket, side: 'dialer', lost: () => new Error('Lost.') as never });
    const call = { name: 'workflow_run', input: { inputs: JSON.parse(nested(2000)) }, requestId: 'deep' };
    await expect(link.call('operation', call).finally(() => link.close())).rejects.toMatchObject(refusal);
  });
});

describe.skipIf(!hasTmux)('inside an environment', () => {
  test('the bridge and the MCP endpoint refuse alike, and go on', async () => {
    const world = await getWorld();
    const { instanceId } = await world.spawn();
    const { projectPath } = await world.instance(instanceId);
    expect(await world.act(instanceId, bash('tmux-claude bridge send - < /dev/zero'))).toMatch(
      /16 MiB.*invalid_argument/,
    );

    const token = (await world.act(instanceId, bash('printenv TMUX_CLAUDE_TOKEN'))).trim();
    const { http } = JSON.parse(await world.sh(instanceId, `cat '${projectPath}/../../../ports.json'`));
    const post = async (text) => {
      const body = `{"method":"tools/call","params":{"name":"send","arguments":{"text":${text}}},"jsonrpc":"2.0","id":9}`;
      const headers = { authorization: `Bearer ${token}` };
      return (await fetch(`http://127.0.0.1:${http}/mcp`, { method: 'POST', headers, body })).text();
    };
    expect(await post(`"${'x'.repeat(30 * MIB)}"`)).toMatch(/"id":9.*16 MiB/);
    expect(await post(nested(1e5))).toMatch(/"id":9.*100 levels/);
    expect(await post('"fine"')).toContain('is required');
  });
});
