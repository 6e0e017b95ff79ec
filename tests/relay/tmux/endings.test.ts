import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { TmuxServer } from '../../../src/relay/tmux/server.ts';
import { hasTmux } from '../../bed/components.ts';
import { eventually } from '../../world/world.ts';

const ROUNDS = 20;
const PANES = 4;

/** Starts the next tmux on the PATH with SIGCHLD blocked, so that it always loses what Debian's loses now and then. */
const DEAF_TMUX = `#!/bin/sh
PATH=\${PATH#*:} exec perl -MPOSIX -e 'sigprocmask(SIG_BLOCK, POSIX::SigSet->new(SIGCHLD)); exec "tmux", @ARGV' -- "$@"
`;

function newServer() {
  const folder = mkdtempSync(join(tmpdir(), 'tc-tmux-'));
  const tmux = new TmuxServer(folder, () => {});
  onTestFinished(async () => {
    await tmux.kill();
    rmSync(folder, { recursive: true });
  });
  const find = async (id) => (await tmux.panes()).find((pane) => pane.id === id);
  return { folder, tmux, find, endingOf: (id) => eventually(async () => (await find(id)).ending) };
}

test.skipIf(!hasTmux)('of programs that end close together, it is known how each ended', async () => {
  const { tmux, endingOf } = newServer();
  for (let round = 0; round < ROUNDS; round++) {
    const names = Array.from({ length: PANES }, (_, index) => `s${round}_${index}`);
    const panes = await Promise.all(names.map((name) => tmux.createSession(name, ['cat', '-'])));
    const end = async ({ id, pid, session }, index) => {
      await setTimeout(index * (round % 5));
      process.kill(pid, 'SIGKILL');
      expect(await endingOf(id)).toBe('was killed by signal 9');
      await tmux.killSession(session);
    };
    await Promise.all(panes.map(end));
  }
});

test.skipIf(!hasTmux)('a tmux that misses the end of its children goes on answering', async () => {
  const { folder, tmux, find, endingOf } = newServer();
  writeFileSync(join(folder, 'tmux'), DEAF_TMUX, { mode: 0o755 });
  vi.stubEnv('PATH', `${folder}${delimiter}${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());

  const { id, pid } = await tmux.createSession('s', ['cat', '-']);
  process.kill(pid, 'SIGKILL');
  expect(await endingOf(id)).toBe('ended');
  await tmux.killSession('s');
  expect(await find(id)).toBeUndefined();
});
