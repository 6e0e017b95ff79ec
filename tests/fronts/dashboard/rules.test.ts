import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { conversationSince } from '../../../src/claude/conversation.ts';
import { LiveState } from '../../../src/fronts/dashboard/live-state.ts';
import { concernsOf } from '../../../src/fronts/dashboard/page/model/concerns.ts';
import { lanesOf } from '../../../src/fronts/dashboard/page/model/lanes.ts';
import { filesOf } from '../../../src/fronts/dashboard/page/model/patch.ts';
import { stylesOnly } from '../../../src/hub/operations/watching/read-terminal.ts';
import { ofContainer } from '../../../src/relay/gauges.ts';
import { folderAt } from '../../world/repository.ts';

const ESC = '\u001b';

function scratch() {
  const path = mkdtempSync(join(tmpdir(), 'tc-'));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return folderAt(path, {});
}

describe('the board', () => {
  test('brings a reader to the present however it lags, and holds at most one line for it', async () => {
    const entries = fc.dictionary(fc.constantFrom('a', 'b', '"\n'), fc.string());
    const steps = fc.array(fc.record({ entries, reads: fc.boolean() }), { minLength: 1 });
    const property = fc.asyncProperty(steps, async (states) => {
      const [live, seen, unread] = [new LiveState(), new Map(), []];
      const write = (line, _encoding, done) => unread.push({ line, done });
      const output = new Writable({ highWaterMark: 1, write });
      const read = async () => {
        for (const { line, done } of unread.splice(0)) {
          for (const [, key, value] of JSON.parse(line)) value === null ? seen.delete(key) : seen.set(key, value);
          done();
        }
        await setImmediate();
      };
      live.stream(output);
      for (const { entries, reads } of states) {
        live.replace('problems', Object.entries(entries));
        await (reads ? read() : setImmediate());
        expect(output.writableLength).toBe(unread[0]?.line.length ?? 0);
      }
      while (unread.length > 0) await read();
      expect(Object.fromEntries(seen)).toEqual({ ...states.at(-1).entries });
    });
    await fc.assert(property, { seed: 7, numRuns: 100 });
  });
});

describe('a frame of a terminal', () => {
  test('keeps its colours and text, and loses links, queries and moves', () => {
    const link = `${ESC}]8;;https://example.com${ESC}\\here${ESC}]8;;${ESC}\\`;
    expect(stylesOnly(`${ESC}[38;5;9mred${ESC}[0m\n${link}${ESC}[6n\r`)).toBe(`${ESC}[38;5;9mred${ESC}[0m\nhere[6n`);
  });

  test('holds no other control, whatever comes up the link', () => {
    const pieces = fc.constantFrom(ESC, '[', ']', 'm', '1', ';', '\\', 'c', '\u0007', '\u009b', '\r', '\n');
    const property = fc.property(fc.array(pieces, { maxLength: 40 }), (parts) => {
      const [first, ...rest] = stylesOnly(parts.join('')).split(ESC);
      for (const part of rest) expect(part).toMatch(/^\[[\d;:]*m/);
      expect([first, ...rest].join('')).not.toMatch(/[^\P{Cc}\n]/u);
    });
    fc.assert(property, { seed: 7, numRuns: 500 });
  });
});

test('a conversation gives its latest entries apart, and then only what is new', () => {
  const line = (type, content) => `${JSON.stringify({ type, message: { content } })}\n`;
  const many = Array.from({ length: 305 }, (_, at) => line('assistant', `${at}\nuser: not really`)).join('');
  const folder = scratch().write({ 'one.jsonl': many });
  const path = join(folder.path, 'one.jsonl');
  const page = conversationSince(path);
  expect([page.skipped, page.entries[0]]).toEqual([5, { kind: 'assistant', text: '5\nuser: not really' }]);

  const pasted = 'Act on this message: \n\n<pasted_content id="75cb">\nLong $1\n</pasted_content id="75cb">';
  folder.write({ 'one.jsonl': many + line('user', pasted) });
  expect(conversationSince(path, page.cursor).entries).toEqual([{ kind: 'user', text: 'Long $1' }]);
  expect(() => conversationSince(path, 'x')).toThrow('is no cursor');
});

test('a container is measured under cgroup v2 too', () => {
  const files = { 'cpu.stat': 'usage_usec 2500000\nuser_usec 1\n', 'memory.current': '900\n', 'memory.max': '4096\n' };
  const { path } = scratch().write({ ...files, 'memory.stat': 'active_file 7\ninactive_file 100\n' });
  expect(ofContainer(path)).toEqual({ scope: 'container', cpuSeconds: 2.5, memoryBytes: 800, memoryLimitBytes: 4096 });
  expect(ofContainer(join(path, 'none'))).toBeUndefined();
});

test('what needs a person is ordered by urgency, and said once for a whole hierarchy', () => {
  const child = (activity, more = {}) => ({ activity, parentId: 'exec_1', ...more });
  const root = (activity, more = {}) => ({ activity, parentId: null, ...more });
  const pressing = [
    ...[child('busy', { conflicts: ['a.js'] }), child('limited'), root('idle', { outcome: 'blocked' })],
    ...[
      root('paused', { pausedBy: 'budget' }),
      child('busy', { stalled: true }),
      root('unreachable'),
      child('dead'),
      child('waiting'),
    ],
  ];
  const calm = [
    ...[child('unreachable'), child('paused', { pausedBy: 'budget' }), root('paused', { pausedBy: 'operator' })],
    ...[child('idle', { outcome: 'blocked' }), root('idle', { outcome: 'done' }), root('busy')],
  ];
  const kinds = concernsOf([...calm, ...pressing]).map(({ kind }) => kind);
  expect(kinds).toEqual(['waiting', 'dead', 'unreachable', 'stalled', 'budget', 'blocked', 'limited', 'conflict']);
});

test('the timeline ends a stretch at a pause or a termination, and starts one whose beginning is not kept', () => {
  const event = (at, type, instanceId, data) => ({
    at: new Date(at).toISOString(),
    type,
    instanceId,
    hierarchyId: 'h',
    data,
  });
  const events = [
    event(10, 'instance.spawned', 'mgr_1_10'),
    event(20, 'instance.activity', 'mgr_1_2', { activity: 'busy', previous: 'waiting' }),
    event(30, 'instance.terminated', 'mgr_1_10'),
    event(40, 'hierarchy.paused'),
  ];
  const quiet = { instanceId: 'exec_1', activity: 'idle', created: new Date(0).toISOString() };
  const told = lanesOf(events, [quiet]).map(
    ({ instanceId, stretches }) =>
      `${instanceId} ${stretches.map(({ activity, from, to = '' }) => `${activity} ${from}-${to}`)}`,
  );
  expect(told).toEqual(['exec_1 idle 10-', 'mgr_1_2 waiting 10-20,busy 20-40,paused 40-', 'mgr_1_10 starting 10-30']);
});

test('a patch is split by file, also where its lines look like headers or a file changes its type', () => {
  const patch = [
    ...['diff --git a/a b/a', '--- a/a', '+++ b/a', '@@ -4,2 +4,2 @@', ' diff --git x', '--- gone', '+++ come'],
    ...[
      'diff --git a/b b/b',
      '@@ -1 +0,0 @@',
      '-text',
      'diff --git a/b b/b',
      '--- /dev/null',
      '@@ -0,0 +1 @@',
      '+link',
    ],
    ...['diff --git a/c b/c', 'Binary files a/c and b/c differ', ''],
  ].join('\n');
  const told = filesOf(patch).map((lines) => lines.map(({ kind, before, after }) => `${kind}${after ?? before ?? ''}`));
  expect(told).toEqual([['hunk', 'same4', 'removed5', 'added5'], ['hunk', 'removed1', 'hunk', 'added1'], ['note']]);
});
