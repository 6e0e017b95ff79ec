import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { recordInstance } from '../../src/hierarchy/spawning/spawn.ts';
import { serveLink } from '../../src/hub/link-calls.ts';
import { wireHub } from '../../src/hub/wiring.ts';
import { Failure } from '../../src/platform/failure.ts';
import { Link } from '../../src/protocol/link/link.ts';
import { Journal } from '../../src/relay/journal.ts';
import { Uplink } from '../../src/relay/uplink.ts';
import { findHome } from '../../src/state/settings/home.ts';
import { openSqliteStore } from '../../src/state/store/sqlite.ts';
import { State } from '../../src/state/store/state.ts';

const says = (lastMessage) => ({ type: 'state', state: { activity: 'idle', background: false, news: 0, lastMessage } });
const entry = (sequence, words) => ({ sequence, instanceId: 'exec_1', event: says(words) });

/** A relay's journal, linked to a hub's real parts. `applied` has the last message of each stored event. */
async function linked({ lines = [], check = (_entries) => {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'tc-journal-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const store = openSqliteStore(join(folder, 'store.db'));
  const state = await State.load(store);
  const { parts, dispatcher } = wireHub(state, findHome({ TMUX_CLAUDE_HOME: folder }), () => {});
  await state.change((draft) => {
    const hierarchy = { id: 'exec_1', environment: 'box', models: {} };
    draft.put('environments', 'box', { name: 'box', kind: 'local', address: {}, journal: 0 });
    draft.put('hierarchies', 'exec_1', hierarchy);
    recordInstance(draft, 'exec_1', hierarchy, null, { role: 'executive', context: '' });
  });
  state.onEdit((draft, { table, after }) => {
    if (table !== 'instances') return;
    draft.put('counters', `said ${after.agent.lastMessage} #${draft.next('sayings')}`, 0);
    if (after.agent.lastMessage === 'Throws.') throw new Error('A bug in the hub.');
  });
  const applied = () => [...state.table('counters').keys()].flatMap((key) => /^said (.*) #/.exec(key)?.[1] ?? []);

  const serveHub = serveLink(parts, dispatcher, 'box');
  const serve = async (method, params, exchange) => {
    check(params);
    return serveHub(method, params, exchange);
  };
  const [up, down, uplink] = [new PassThrough(), new PassThrough(), new Uplink()];
  const lost = (cause) => new Failure('unreachable', cause, '');
  new Link({ input: up, output: down, side: 'dialer', serve, lost });
  uplink.adopt(new Link({ input: down, output: up, side: 'listener', lost }));
  const file = join(folder, 'journal.jsonl');
  writeFileSync(file, lines.map((line) => (typeof line === 'string' ? line : JSON.stringify(line))).join('\n'));
  const journal = new Journal(file, uplink);
  const send = async (...words) => {
    for (const each of words) journal.add('exec_1', says(each));
    await journal.stored();
  };
  return { store, uplink, send, applied };
}

test('an event that is malformed, too large for the link, or throws in the hub blocks no other', async () => {
  const { send, applied } = await linked();
  const megabytes = (count) => 'x'.repeat(count * 2 ** 20);
  await send('One.', 7, 'Two.', 'Throws.', 'Three.', megabytes(17), megabytes(9), megabytes(9), 'Four.', 'Throws.');
  await send('Five.');
  expect(applied()).toEqual(['One.', 'Two.', 'Three.', 'Four.', 'Five.']);
});

test('nor does a line of the file that is no event, or has an absurd number', async () => {
  const deep = `{"sequence":3,"instanceId":"exec_1","event":${'['.repeat(100_000)}${']'.repeat(100_000)}}`;
  const numbered = [undefined, -1, 1.5, '9', 1e300, Number.MAX_SAFE_INTEGER].map((number) => entry(number, 'Bad.'));
  const junk = ['{}', '[]', 'null', '7', '{"sequence":2', '{"sequence":2}', deep];
  const lines = [entry(1, 'One.'), ...junk, ...numbered, entry(1e9, 'Two.'), entry(3, 'Three.'), ...numbered];
  const { send, applied } = await linked({ lines });
  await send('Four.');
  expect(applied()).toEqual(['One.', 'Two.', 'Three.', 'Four.']);
});

test('the hub believes no number that would make it skip what follows', async () => {
  const { uplink, applied } = await linked();
  await uplink.call('events', [entry(1, 'One.'), entry(1e9, 'Bad.'), entry(2, 'Two.'), null, entry(2 ** 50, 'Bad.')]);
  await uplink.call('events', [entry(3, 'Three.')]);
  expect(applied()).toEqual(['One.', 'Two.', 'Three.']);
});

test('a hub that refuses whole batches gets all but the event to blame', async () => {
  const check = (entries) => {
    if (entries.length > 2 || JSON.stringify(entries).includes('Unknown.')) throw new Error('Invalid input');
  };
  const { send, applied } = await linked({ check });
  await send('One.', 'Two.', 'Unknown.', 'Three.', 'Four.');
  expect(applied()).toEqual(['One.', 'Two.', 'Three.', 'Four.']);
});

test.each(['database or disk is full', 'disk I/O error'])(
  'nothing is dropped when the store says "%s"',
  async (said) => {
    const { store, send, applied } = await linked();
    const commit = store.commit.bind(store);
    store.commit = async () => {
      store.commit = commit;
      throw new Error(said);
    };
    await send('One.');
    expect(applied()).toEqual(['One.']);
  },
);
