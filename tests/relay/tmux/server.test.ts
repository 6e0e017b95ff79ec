import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { launchScript } from '../../../src/platform/files/shell.ts';
import { ControlClient } from '../../../src/relay/tmux/control.ts';
import { hasTmux } from '../../bed/components.ts';

const special = fc.constantFrom(
  ';',
  ' ; kill-server',
  '"',
  "'",
  '\\',
  '\n',
  '$HOME',
  '$(id)',
  '`id`',
  '~',
  '#{pid}',
  '%end 1 1 1',
  '{',
  '日本',
);
const text = fc.array(fc.oneof(special, fc.string()), { minLength: 1 }).map((parts) => `x${parts.join('')}x`);

describe('text stays text', () => {
  test.skipIf(!hasTmux)('in a command to tmux', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'tc-tmux-'));
    const socket = ['-S', join(folder, 'tmux.sock'), '-f', '/dev/null'];
    const client = new ControlClient([...socket, 'new-session', 'cat', '-'], { PATH: process.env.PATH }, () => {});
    onTestFinished(() => {
      execFileSync('tmux', [...socket, 'kill-server']);
      rmSync(folder, { recursive: true });
    });
    await client.ready;
    const property = fc.asyncProperty(text, async (given) => {
      await client.run(['set-buffer', '-b', 'b', given]);
      expect(execFileSync('tmux', ['-u', ...socket, 'save-buffer', '-b', 'b', '-'], { encoding: 'utf8' })).toBe(given);
    });
    await fc.assert(property, { seed: 7, numRuns: 100 });

    await expect(client.run(['kill-pane', '-t', '%99'], ['display-message', '-p', 'skipped'])).rejects.toThrow(
      "can't find pane",
    );
    expect(await client.run(['display-message', '-p', 'one'], ['display-message', '-p', 'two'])).toEqual([
      'one',
      'two',
    ]);
  });

  test('in a launch script', () => {
    const property = fc.property(text, text, (argument, value) => {
      const script = launchScript(['sh', '-c', 'printf %s "$0|$VALUE"', argument], '/', { VALUE: value }, '/dev/null');
      expect(execFileSync('sh', { input: script, encoding: 'utf8' })).toBe(`${argument}|${value}`);
    });
    fc.assert(property, { seed: 8, numRuns: 100 });
  });
});
