import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { issueToken } from '../../src/hierarchy/access.ts';
import { recordInstance } from '../../src/hierarchy/spawning/spawn.ts';
import { serveLink } from '../../src/hub/link-calls.ts';
import { wireHub } from '../../src/hub/wiring.ts';
import { Exchange } from '../../src/protocol/link/exchange.ts';
import { findHome } from '../../src/state/settings/home.ts';
import { openSqliteStore } from '../../src/state/store/sqlite.ts';
import { State } from '../../src/state/store/state.ts';

/** A hub's parts with one executive in each of two environments, and the end of the first one's link. */
async function twoEnvironments() {
  const folder = mkdtempSync(join(tmpdir(), 'tc-link-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const state = await State.load(openSqliteStore(join(folder, 'store.db')));
  const { parts, dispatcher } = wireHub(state, findHome({ TMUX_CLAUDE_HOME: folder }), () => {});
  const tokens = [issueToken(), issueToken()];
  await state.change((draft) => {
    for (const [index, { tokenHash }] of tokens.entries()) {
      const [id, environment] = [`exec_${index + 1}`, `box-${index + 1}`];
      const hierarchy = { id, environment, models: {} };
      draft.put('environments', environment, { name: environment, kind: 'local', address: {}, journal: 0 });
      draft.put('hierarchies', id, hierarchy);
      recordInstance(draft, id, hierarchy, null, { role: 'executive', context: '' });
      draft.patch('instances', id, { tokenHash });
    }
  });
  parts.credentials.keep('exec_2', { variables: { ANTHROPIC_BASE_URL: 'http://127.0.0.1:9' } });
  const serve = serveLink(parts, dispatcher, 'box-1');
  return { state, tokens, call: (method, params) => serve(method, params, new Exchange(() => {})) };
}

describe('what comes up a link', () => {
  test("is never the operator's, nor another environment's instance", async () => {
    const { tokens, call } = await twoEnvironments();
    const list = (token) => call('operation', { name: 'list', input: {}, requestId: 'r', token });
    expect(await list(tokens[0].token)).toMatchObject({ instances: [{ instanceId: 'exec_1' }] });
    for (const token of [undefined, '', tokens[0].tokenHash, tokens[1].token]) {
      await expect(list(token)).rejects.toMatchObject({ code: 'forbidden' });
    }
    await expect(call('tools', {})).rejects.toMatchObject({ code: 'forbidden' });
    await expect(call('exec', { name: 'local', command: ['id'] })).rejects.toMatchObject({ code: 'forbidden' });
    await expect(call('model', { hierarchyId: 'exec_2' })).rejects.toMatchObject({ code: 'forbidden' });
  });

  test('changes only its own instances, once, and only in a valid shape', async () => {
    const { state, call } = await twoEnvironments();
    const event = (sequence, instanceId, more) => ({
      sequence,
      instanceId,
      event: { type: 'state', state: { activity: 'idle', background: false, news: 0, ...more } },
    });
    await call('events', [event(1, 'exec_1', { lastMessage: 'First.' }), event(2, 'exec_2')]);
    await call('events', [event(1, 'exec_1', { lastMessage: 'Replayed.' })]);
    await call('events', [event(3, 'exec_1', { lastMessage: 'x'.repeat(20_000) })]);
    expect(state.all('instances').map(({ agent }) => agent)).toMatchObject([
      { lastMessage: 'First.' },
      { activity: 'starting' },
    ]);
  });
});
