import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { buffer, text } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Demultiplexer } from '../../../../src/environment/providers/docker/demultiplexer.ts';
import { dockerProvider } from '../../../../src/environment/providers/docker/provider.ts';
import type { Address } from '../../../../src/environment/providers/provider.ts';
import { dockerHost } from '../../../bed/components.ts';
import { proxyEngine } from './engine-proxy.ts';
import { createAddress, shell } from './fixture.ts';

const MIB = 1024 * 1024;
const patiently = { timeout: 30_000 };

it('takes frames apart wherever the chunks are cut', async () => {
  const frames = fc.array(fc.record({ isStderr: fc.boolean(), content: fc.string() }));
  await fc.assert(
    fc.asyncProperty(frames, fc.integer({ min: 1, max: 40 }), async (sent, chunkSize) => {
      const wire = Buffer.concat(
        sent.map(({ isStderr, content }) =>
          Buffer.from([isStderr ? 2 : 1, 0, 0, 0, 0, 0, 0, content.length, ...Buffer.from(content)]),
        ),
      );
      const stream = new Demultiplexer();
      for (let at = 0; at < wire.length; at += chunkSize) stream.write(wire.subarray(at, at + chunkSize));
      const only = (isStderr: boolean) =>
        sent.map((frame) => (frame.isStderr === isStderr ? frame.content : '')).join('');
      expect([await text(stream.end()), stream.stderr]).toEqual([only(false), only(true)]);
    }),
  );
});

describe.skipIf(!dockerHost)('a process in a container', () => {
  it.each([1, 64])('returns all of %i MiB, then its exit code and the end of stderr', async (size) => {
    const script = 'cat; seq 100000 >&2; exit 7';
    const { stdin, stdout, exited } = await dockerProvider.open(await createAddress(), ['sh', '-c', script]);
    const sent = randomBytes(size * MIB);
    stdin.end(sent);
    expect((await buffer(stdout)).equals(sent)).toBe(true);
    const { code, stderr } = await exited;
    expect([code, stderr.slice(-7), stderr.length]).toEqual([7, '100000\n', 8192]);
  });

  it('is held back while nobody reads its output', async () => {
    const address = await createAddress();
    const script = `timeout 2 head -c ${512 * MIB} /dev/zero; echo $? > /tmp/status; cat`;
    const { stdout, disconnect } = await dockerProvider.open(address, ['sh', '-c', script]);
    await expect.poll(() => shell(address, 'cat /tmp/status'), patiently).toBe('124');
    expect(stdout.readableLength).toBeLessThan(MIB);
    disconnect();
  });

  it('may end without reading its input', async () => {
    const { stdin, stdout, exited } = await dockerProvider.open(await createAddress(), ['sh', '-c', 'echo no; exit 3']);
    stdin.end(Buffer.alloc(16 * MIB));
    expect([await text(stdout), (await exited).code]).toEqual(['no\n', 3]);
  });

  it('reports a missing program on stderr', async () => {
    const { stdout, exited } = await dockerProvider.open(await createAddress(), ['no-such-program']);
    expect(await text(stdout)).toBe('');
    expect(await exited).toEqual({ code: 127, stderr: expect.stringContaining('no-such-program') });
  });

  it.each(['a disconnect', 'a lost connection'])('runs on after %s', async (how) => {
    const proxy = await proxyEngine();
    const address = await createAddress();
    const command = ['sh', '-c', 'echo up; exec sleep 600'];
    const { stdout, exited, disconnect } = await dockerProvider.open({ ...address, endpoint: proxy.endpoint }, command);
    await once(stdout, 'data');
    const ended = once(stdout, 'end');
    if (how === 'a disconnect') disconnect();
    else proxy.stop();
    await ended;
    expect((await exited).code).toBeNull();
    expect(await shell(address, 'pgrep -cx sleep')).toBe('1');
  });
});

describe.skipIf(!dockerHost)('a terminal in a container', () => {
  async function openTerminal(address: Address, script: string) {
    const terminal = await dockerProvider.openTerminal?.(address, ['sh', '-c', script], { columns: 133, rows: 41 });
    if (!terminal) throw new Error('no terminal');
    let screen = '';
    terminal.output.on('data', (chunk) => {
      screen += chunk;
    });
    return { ...terminal, screen: () => screen };
  }

  it('has its size from the start, and follows a resize', async () => {
    const script = 'echo $(stty size) $TERM $LANG; read _; stty size; exit 4';
    const { input, resize, exited, screen } = await openTerminal(await createAddress(), script);
    await expect.poll(screen, patiently).toBe('41 133 xterm-256color C.UTF-8\r\n');
    await resize({ columns: 90, rows: 20 });
    input.write('\r');
    expect(await exited).toBe(4);
    expect(screen()).toContain('20 90');
    await resize({ columns: 80, rows: 24 });
  });

  it("passes on Ctrl-P and Ctrl-Q, the engine's keys for detaching", async () => {
    const script = 'stty raw -echo; echo ready; for _ in 1 2; do head -c 1 | od -An -tx1; done';
    const { input, screen } = await openTerminal(await createAddress(), script);
    await expect.poll(screen, patiently).toContain('ready');
    input.write('\x10');
    await expect.poll(screen, patiently).toContain('10');
    input.write('\x11');
    await expect.poll(screen, patiently).toContain('11');
  });

  it('leaves no tmux client attached after a disconnect, and the session alive', async () => {
    const address = await createAddress();
    const { disconnect, exited } = await openTerminal(address, 'exec tmux new-session');
    const attached = () => shell(address, 'tmux list-sessions -F "#{session_attached}"');
    await expect.poll(attached, patiently).toBe('1');
    disconnect();
    expect(await exited).toBeNull();
    await expect.poll(attached, patiently).toBe('0');
  });
});
