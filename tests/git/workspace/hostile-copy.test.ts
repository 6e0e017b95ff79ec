import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, realpathSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { Quota } from '../../../src/git/saving/quota.ts';
import { FolderWorkspace } from '../../../src/git/workspace/folder-workspace.ts';
import { listTree } from '../../../src/platform/files/tree.ts';
import { writeEntry } from '../../../src/platform/files/write-within.ts';
import { Link } from '../../../src/protocol/link/link.ts';
import { copyAll } from '../../../src/protocol/link/splice.ts';
import { Relay } from '../../../src/protocol/relay-client.ts';
import { findHome } from '../../../src/state/settings/home.ts';
import { openSqliteStore } from '../../../src/state/store/sqlite.ts';
import { State } from '../../../src/state/store/state.ts';
import { dockerHost } from '../../bed/components.ts';
import { scratchFolder } from '../../environment/providers/ssh/sshd.ts';
import { newWorld } from '../../world/fixture.ts';
import { folderAt } from '../../world/repository.ts';
import { eventually } from '../../world/world.ts';

const file = (path) => ({ path, kind: 'file', digest: 'new', content: 'planted' });
const link = (path, content) => ({ path, kind: 'link', digest: 'new', content });

/** An environment that answers over a real link with whatever listing it likes. */
function environmentWith(entries) {
  const [up, down, lost] = [new PassThrough(), new PassThrough(), (cause) => new Error(cause)];
  const serve = async (method, { entry }, exchange) => {
    if (method === 'listFiles') for (const each of entries) exchange.note(each);
    else {
      const { content } = entries.find(({ path, kind }) => path === entry.path && kind === entry.kind);
      await copyAll(Readable.from([Buffer.from(content)]), exchange.stream);
    }
    return null;
  };
  new Link({ input: down, output: up, side: 'listener', serve, lost });
  return new Relay(new Link({ input: up, output: down, side: 'dialer', lost }), 'box');
}

const storeFolder = mkdtempSync(join(tmpdir(), 'tc-'));
afterAll(() => rmSync(storeFolder, { recursive: true }));
const state = await State.load(openSqliteStore(join(storeFolder, 'store.db')));

/** Resolves with the failure, if there is one. */
function pull(hostFolder, entries, baseline = {}) {
  const record = { kind: 'copy', hostFolder, folder: '/work', baseline };
  const services = { state, home: findHome({ TMUX_CLAUDE_HOME: storeFolder }) };
  const parts = {
    ...{ relay: environmentWith(entries), hierarchyId: 'exec_1', record, update: async () => {} },
    ...{ quota: () => new Quota(services, 'exec_1'), signal: new AbortController().signal },
  };
  return new FolderWorkspace(parts).save().then(
    () => undefined,
    (failure) => failure,
  );
}

function host() {
  const root = realpathSync(scratchFolder());
  const [copied, outside] = ['copied', 'outside'].map((name) => folderAt(join(root, name), {}));
  outside.write({ 'a/mine': 'mine' });
  const expectNothingOutside = () => {
    expect(readdirSync(root)).toEqual(['copied', 'outside']);
    expect(readdirSync(outside.path, { recursive: true })).toEqual(['a', 'a/mine']);
    expect(outside.read('a/mine')).toBe('mine');
  };
  return { copied, outside, expectNothingOutside };
}

describe('a copied folder that comes back writes nothing outside itself', () => {
  // Whether the link arrives between a check and a write depends on timing, so each case has many depths and rounds.
  const below = (name) => [1, 2, 3, 4, 6, 8, 12, 20].map((depth) => file(`${name}/${`d${depth}/`.repeat(depth)}file`));
  const cases = {
    'with a link, and files below it': (copied, outside) => pull(copied.path, [link('a', outside), ...below('a')]),
    "with a link that takes the name of a conflict's second version": (copied, outside) =>
      pull(copied.write({ a: 'changed here too' }).path, [link('a', outside), ...below('a.from-exec_1')]),
    'when one hierarchy sends the link and another the files': (copied, outside) =>
      Promise.all([pull(copied.path, [link('a', outside)]), pull(copied.path, below('a'))]),
  };
  test.each(Object.keys(cases))('%s', async (name) => {
    for (let round = 0; round < 20; round++) {
      const { copied, outside, expectNothingOutside } = host();
      await cases[name](copied, outside.path);
      expectNothingOutside();
    }
  });

  test('and removes nothing there, when a copy of an outer folder has put a link in its place', async () => {
    const { copied, outside, expectNothingOutside } = host();
    expect(await pull(copied.path, [link('inner', outside.path)])).toBeUndefined();
    const [{ path, kind, digest }] = await listTree(outside.path);
    const inner = join(copied.path, 'inner');
    expect(await pull(inner, [file('planted')])).toMatchObject({ code: 'forbidden' });
    expect(await pull(inner, [], { [path]: `${kind} ${digest}` })).toMatchObject({ code: 'forbidden' });
    expectNothingOutside();
  });

  test('whatever it lists', async () => {
    const path = fc.array(fc.constantFrom('a', 'a', 'a', 'mine', 'a.from-exec_1', '..', ''), { maxLength: 6 });
    const entry = fc.tuple(path, fc.constantFrom(undefined, '..', '../outside', '../../outside'));
    const property = fc.asyncProperty(fc.array(fc.array(entry), { maxLength: 3 }), async (listings) => {
      const { copied, expectNothingOutside } = host();
      const toEntry = ([parts, target]) => (target ? link(parts.join('/'), target) : file(parts.join('/')));
      await Promise.all(listings.map((listing) => pull(copied.path, listing.map(toEntry))));
      expectNothingOutside();
    });
    await fc.assert(property, { seed: 14, numRuns: 100 });
  });
});

test('a link whose target is slow to come is not made through a link that has come meanwhile', async () => {
  const { copied, outside, expectNothingOutside } = host();
  const slow = new PassThrough();
  const written = writeEntry(copied.path, { path: 'a/link', kind: 'link' }, slow);
  await eventually(() => slow.listenerCount('readable'));
  rmSync(join(copied.path, 'a'), { recursive: true, force: true });
  symlinkSync(outside.path, join(copied.path, 'a'));
  slow.end('target');
  await expect(written).rejects.toMatchObject({ code: 'forbidden' });
  expectNothingOutside();
});

test('a file that breaks off leaves the old one, and no draft', async () => {
  const { copied } = host();
  copied.write({ notes: 'old' });
  const broken = new PassThrough();
  const written = writeEntry(copied.path, { path: 'notes', kind: 'file' }, broken);
  broken.write('half', () => broken.destroy(new Error('The link is gone.')));
  await expect(written).rejects.toThrow('The link is gone.');
  expect([readdirSync(copied.path), copied.read('notes')]).toEqual([['notes'], 'old']);
});

test('nothing gets out while another process keeps exchanging a folder for a link', async () => {
  const { copied, outside, expectNothingOutside } = host();
  const exchange = `const { mkdirSync, renameSync, symlinkSync } = require('fs');
    mkdirSync('folder'), symlinkSync('${outside.path}', 'link'), console.log('ready');
    for (;;) for (const name of ['folder', 'link'])
      try { renameSync(name, 'a'), renameSync('a', name) } catch { try { renameSync('a', 'made-' + Math.random()) } catch {} }`;
  const other = spawn(process.execPath, ['-e', exchange], { cwd: copied.path });
  try {
    await once(other.stdout, 'data');
    for (let round = 0; round < 2000; round++)
      await writeEntry(copied.path, { path: 'a/file', kind: 'file' }, Readable.from(['planted'])).catch(() => {});
  } finally {
    other.kill();
    await once(other, 'exit');
  }
  expectNothingOutside();
});

test('a folder that was moved, with a link left in its place, is refused by name until it is back', async () => {
  const { copied, outside } = host();
  const folder = join(copied.path, 'notes');
  symlinkSync(outside.path, folder);
  expect((await pull(folder, [file('new')])).message).toContain(`${folder} leads through a link to ${outside.path}`);
  rmSync(folder);
  renameSync(outside.path, folder);
  expect([await pull(folder, [file('new')]), copied.read('notes/new')]).toEqual([undefined, 'planted']);
});

test.skipIf(!dockerHost)(
  "a workflow's --output follows the user's links, and none that the run has planted",
  async () => {
    const world = await newWorld({ environment: 'docker', light: true });
    const [plain, outside] = [world.folder('plain'), world.folder('outside').write({ 'report.md': 'mine' })];
    const input = `workflow:
  - run_script: ln -s ${outside.path} results
  - save_file: { path: report.md, content: theirs }
`;
    const run = await world.cli(['workflow', 'run', '-', '--output', 'results'], { input, cwd: plain.path });
    expect([run.exitCode, run.stderr]).toEqual([1, expect.stringContaining('results leads through a link')]);

    const [{ runId }] = (await world.call('workflow_list')).runs;
    const fetchThroughLinkTo = (target, name) => {
      symlinkSync(target, join(world.root, name));
      return world.cli(['workflow', 'status', runId, '--output', join(world.root, name)]);
    };
    expect((await fetchThroughLinkTo(join(plain.path, 'results'), 'indirect')).exitCode).toBe(1);
    expect(outside.read('report.md')).toBe('mine');
    await fetchThroughLinkTo(world.folder('reports').path, 'own');
    expect(world.folder('reports').read('report.md')).toBe('theirs');
  },
);
