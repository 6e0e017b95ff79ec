import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { PassThrough, Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Failure } from '../../../src/platform/failure.ts';
import { encodeFrame, FrameDecoder, Kind, MAX_PAYLOAD_BYTES } from '../../../src/protocol/link/frames.ts';
import { Link } from '../../../src/protocol/link/link.ts';
import { copyAll } from '../../../src/protocol/link/splice.ts';

const lost = (cause) => new Failure('unreachable', cause, 'Try again.');

function pair(serve, serveBack = undefined) {
  const [up, down] = [new PassThrough(), new PassThrough()];
  const dialer = new Link({ input: up, output: down, side: 'dialer', lost, serve: serveBack });
  const listener = new Link({ input: down, output: up, side: 'listener', lost, serve });
  return { dialer, listener, down };
}

describe('frames', () => {
  test('come out as they went in, however the stream is cut', () => {
    const frame = fc.record({
      kind: fc.nat(255),
      id: fc.nat(2 ** 31),
      payload: fc.uint8Array({ maxLength: 40 }).map(Buffer.from),
    });
    const property = fc.property(
      fc.array(frame),
      fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 }),
      (frames, sizes) => {
        const bytes = Buffer.concat(frames.map(encodeFrame));
        const decoder = new FrameDecoder();
        const decoded = [];
        for (let at = 0, turn = 0; at < bytes.length; at += sizes[turn++ % sizes.length]) {
          decoded.push(...decoder.push(bytes.subarray(at, at + sizes[turn % sizes.length])));
        }
        expect(decoded).toEqual(frames);
      },
    );
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('a link', () => {
  test('carries calls, notes and failures in both directions', async () => {
    const { dialer, listener } = pair(
      async (method, params, exchange) => {
        if (method === 'fail') throw new Failure('not_found', 'No such thing.', 'Look again.');
        exchange.note('working');
        return [params, await listener.call('back', null)];
      },
      async () => 'from the dialer',
    );
    const notes = [];
    expect(await dialer.call('echo', { é: 1 }, { onNote: (note) => notes.push(note) })).toEqual([
      { é: 1 },
      'from the dialer',
    ]);
    expect(notes).toEqual(['working']);
    await expect(dialer.call('fail', null)).rejects.toMatchObject({ code: 'not_found', next: 'Look again.' });
  });

  test('holds back a stream that nobody reads, without holding up other calls', async () => {
    const piece = randomBytes(256 * 1024);
    let produced = 0;
    function* pieces() {
      for (; produced < 100; produced++) yield piece;
    }
    const { dialer } = pair(async (method, _params, { stream }) =>
      method === 'big' ? copyAll(Readable.from(pieces(), { highWaterMark: 1 }), stream) : 'quick',
    );
    const { exchange, result } = dialer.open('big', null);
    for (let round = 0; round < 200; round++) expect(await dialer.call('small', null)).toBe('quick');
    expect(produced).toBeLessThan(12);

    const [received, expected] = [createHash('sha1'), createHash('sha1')];
    for await (const chunk of exchange.stream) received.update(chunk);
    for (let count = 0; count < 100; count++) expected.update(piece);
    await result;
    expect(received.digest('hex')).toBe(expected.digest('hex'));
  });

  test('tells the other end of a cancellation, and fails open calls when it is lost', async () => {
    const aborts = [];
    const { dialer, down } = pair(async (method, _params, { signal }) => {
      if (method === 'ping') return null;
      await once(signal, 'abort');
      aborts.push(signal.reason.code);
    });
    const cancel = new AbortController();
    const [cancelled, cut] = [dialer.call('hang', null, { signal: cancel.signal }), dialer.call('hang', null)];
    await dialer.call('ping', null);
    cancel.abort();
    await expect(cancelled).rejects.toMatchObject({ code: 'cancelled' });
    await dialer.call('ping', null);

    down.end();
    await expect(cut).rejects.toMatchObject({ code: 'unreachable' });
    await expect(dialer.call('ping', null)).rejects.toMatchObject({ code: 'unreachable' });
    expect(aborts).toEqual(['cancelled', 'unreachable']);
  });

  test('refuses a call that is too large, and stays up', async () => {
    const { dialer } = pair(async () => 'fine');
    await expect(dialer.call('echo', 'x'.repeat(MAX_PAYLOAD_BYTES))).rejects.toMatchObject({
      code: 'invalid_argument',
    });
    expect(await dialer.call('echo', null)).toBe('fine');
  });

  const open = (id) => encodeFrame({ kind: Kind.open, id, payload: Buffer.from('{"method":"hang"}') });
  test.each([
    ['an oversized frame', Buffer.from([Kind.data, 0, 0, 0, 1, 255, 255, 255, 255])],
    ['a call that is no JSON', encodeFrame({ kind: Kind.open, id: 1, payload: Buffer.from('{') })],
    [
      'data without credit',
      Buffer.concat([open(1), encodeFrame({ kind: Kind.data, id: 1, payload: Buffer.alloc(2 ** 21) })]),
    ],
    ['calls without end', Buffer.concat(Array.from({ length: 3000 }, (_, index) => open(2 * index + 1)))],
  ])('is closed on %s', async (_name, bytes) => {
    const { listener, down } = pair(() => new Promise(() => {}));
    down.write(bytes);
    expect((await listener.closed).message).toContain('broke the protocol');
  });
});
