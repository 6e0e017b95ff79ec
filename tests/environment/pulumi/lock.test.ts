import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { lockHolderIn } from '../../../src/environment/pulumi/lock.ts';

const statusOf = (pid) => lockHolderIn(`created by me@${hostname()} (pid ${pid}) at 2026-01-01T00:00:00Z`)?.status;

test('a lock holder whose number another program has taken is gone', () => {
  expect(statusOf(process.pid)).toBe('gone');
});

test('a running lock holder is not taken for gone where ps cannot describe it', () => {
  const ended = spawnSync('true').pid;
  const folder = mkdtempSync(join(tmpdir(), 'tmux-claude-ps-'));
  writeFileSync(join(folder, 'ps'), '#!/bin/sh\necho "ps: unrecognized option: p" >&2\nexit 1\n', { mode: 0o755 });
  vi.stubEnv('PATH', folder);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });
  expect([statusOf(process.pid), statusOf(ended)]).toEqual(['unknown', 'gone']);
});
