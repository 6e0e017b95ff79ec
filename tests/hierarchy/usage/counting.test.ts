import { appendFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import fc from 'fast-check';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { startScriptedModel } from '../../../src/fronts/demo/scripted-model.ts';
import { costOf } from '../../../src/hierarchy/usage/prices.ts';
import { talliesOf } from '../../../src/hierarchy/usage/sums.ts';
import { applyUsage } from '../../../src/hierarchy/usage/usage-event.ts';
import { packageFile } from '../../../src/platform/files/package-root.ts';
import { RecordFile } from '../../../src/platform/files/record-file.ts';
import { countsBy, tokensIn } from '../../../src/protocol/tally.ts';
import { usageEvent } from '../../../src/protocol/usage.ts';
import { TokenCounter } from '../../../src/relay/instances/token-counter.ts';
import { openSqliteStore } from '../../../src/state/store/sqlite.ts';
import { State } from '../../../src/state/store/state.ts';

const root = mkdtempSync(join(tmpdir(), 'tc-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

const SINCE = Date.parse('2026-01-01');
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const tokens = (tallies) => sum(tallies.map(({ counts }) => tokensIn(counts)));
const tally = (model, counts, more = {}) => ({
  model,
  fast: false,
  promptOver: 0,
  counts: countsBy((name) => counts[name] ?? 0),
  ...more,
});
const reply = (id, usage, { model = 'm', timestamp = '2026-02-01' } = {}) => ({
  type: 'assistant',
  timestamp,
  message: { id, model, usage },
});

function metered() {
  const folder = mkdtempSync(join(root, 'meter-'));
  let reported = [];
  const start = () =>
    new TokenCounter(
      new RecordFile(folder, 'meter.json'),
      SINCE,
      (event) => (reported = usageEvent.parse(event).tallies),
    );
  let meter = start();
  return {
    write(name, text) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      appendFileSync(join(folder, name), typeof text === 'string' ? text : `${JSON.stringify(text)}\n`);
    },
    restart: () => (meter = start()),
    count: (name) => meter.count(join(folder, name)).then(() => reported),
  };
}

describe('the meter', () => {
  test('counts a reply once at its highest, however its lines are repeated, cut or read again', async () => {
    const step = fc.record({
      ...{ id: fc.nat(5), output: fc.nat(1000), cut: fc.nat(60), restarts: fc.boolean() },
      ...{ session: fc.constantFrom('a', 'b'), file: fc.constantFrom('.jsonl', '/subagents/agent-1.jsonl') },
    });
    const property = fc.asyncProperty(fc.array(step, { maxLength: 12 }), async (steps) => {
      const { write, restart, count } = metered();
      const highest = new Map();
      for (const { id, output, cut, restarts, session, file } of steps) {
        const line = `${JSON.stringify(reply(`msg_${id}`, { input_tokens: 7, output_tokens: output }))}\n`;
        write(session + file, line.slice(0, cut));
        await count(`${session}.jsonl`);
        write(session + file, line.slice(cut));
        if (restarts) restart();
        highest.set(id, Math.max(highest.get(id) ?? 0, 7 + output));
        expect(tokens(await count(`${session}.jsonl`))).toBe(sum([...highest.values()]));
      }
    });
    await fc.assert(property, { seed: 8, numRuns: 40 });
  });

  test("counts a compaction, and not what was said before the instance's time", async () => {
    const { write, count } = metered();
    const call = (uuid, part) => ({
      type: 'attachment',
      uuid,
      attachment: { type: 'model_call', source: 'compact', ...part },
    });
    write('a.jsonl', reply('old', { input_tokens: 1000 }, { timestamp: '2025-01-01' }));
    write('a.jsonl', reply('error', { input_tokens: 0 }, { model: '<synthetic>' }));
    write('a/subagents/model-calls/calls.jsonl.record', call('1', { sent: { model: 'small' } }));
    write('a/subagents/model-calls/calls.jsonl.record', call('2', { came: { usage: { input_tokens: 150_000 } } }));
    expect(await count('a.jsonl')).toEqual([tally('small', { replies: 1, input: 150_000 }, { promptOver: 100_000 })]);
  });

  test('reports only what the hub accepts, whatever the transcript holds', async () => {
    const { write, count } = metered();
    write('a.jsonl', 'not JSON\n');
    for (let n = 0; n < 80; n++)
      write(
        'a.jsonl',
        reply(
          `${n}`,
          { input_tokens: 1.2, output_tokens: -5, cache_read_input_tokens: 'x' },
          { model: `${n}`.repeat(300) },
        ),
      );
    expect(tokens(await count('a.jsonl'))).toBe(80);
  });
});

test('the hub lets no count fall, and adds up the counts of an environment that began again', async () => {
  const state = await State.load(openSqliteStore(join(root, 'store.db')));
  onTestFinished(() => state.close());
  const after = async (series, input) => {
    const event = { type: 'usage' as const, series, tallies: [tally('m', { input })] };
    await state.change((draft) => applyUsage(draft, { id: 'exec_1', hierarchyId: 'exec_1' }, event));
    return tokens(talliesOf(state.get('usage', 'exec_1')));
  };
  expect([await after('a', 10), await after('a', 10), await after('a', 3), await after('b', 5)]).toEqual([
    10, 10, 10, 15,
  ]);
});

describe('prices', () => {
  test.each(['claude-haiku-4-5-20251001', 'claude-haiku-4-5@20251001', 'us.anthropic.claude-haiku-4-5-20251001-v1:0'])(
    'are found for %s',
    (model) => expect(costOf(tally(model, { input: 1e6 }))).toBe(1),
  );

  test.each(['claude-opus-4-99', 'constructor'])('are not made up for %s', (model) =>
    expect(costOf(tally(model, { input: 1 }))).toBeUndefined(),
  );

  test.each(['opus', 'sonnet', 'haiku', 'fable'])('agree with what Claude Code charges for its %s', async (alias) => {
    const usage = {
      ...{ input_tokens: 1000, output_tokens: 300, cache_read_input_tokens: 110_000, cache_creation_input_tokens: 90 },
      cache_creation: { ephemeral_5m_input_tokens: 70, ephemeral_1h_input_tokens: 20 },
    };
    const model = await startScriptedModel(() => ({ text: 'ok', usage }));
    onTestFinished(() => model.close());
    const home = mkdtempSync(join(root, 'home-'));
    const env = {
      ...{ PATH: '/usr/bin:/bin', HOME: home, ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: 'made-up' },
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    };
    const args = ['-p', 'Hello', '--model', alias, '--output-format', 'json', '--permission-mode', 'default'];
    const claude = packageFile('node_modules', '.bin', 'claude');
    const { stdout } = await execa(claude, args, { env, extendEnv: false, cwd: home, input: '' });
    const { total_cost_usd: charged, modelUsage } = JSON.parse(stdout);
    const counts = { input: 1000, output: 300, cacheRead: 110_000, cacheWrite5m: 70, cacheWrite1h: 20 };
    expect(costOf(tally(Object.keys(modelUsage)[0], counts, { promptOver: 100_000 }))).toBeCloseTo(charged, 9);
  });
});
