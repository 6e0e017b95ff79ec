import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findHome } from '../../../src/state/settings/home.ts';
import { loadSettings } from '../../../src/state/settings/settings.ts';

function load(content) {
  const folder = mkdtempSync(join(tmpdir(), 'tc-settings-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'config.yaml'), content);
  return loadSettings({ home: findHome({ TMUX_CLAUDE_HOME: folder }), variables: {} });
}

const CLEAN = 'phase: 2\nuserConfig: false\ncheck: |\n  a\n  b\nlimits:\n  managers: 7\n  instances: 7\n';

test.each([
  ['a BOM and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\ufeff${CLEAN.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['an anchor', CLEAN.replace('7', '&n 7').replace('instances: 7', 'instances: *n')],
  ['a merge key', `x-roomy: &roomy {managers: 7, instances: 1}\n${CLEAN.replace('managers: 7', '<<: *roomy')}`],
  ['quoted numbers', CLEAN.replace(/\d|false/g, '"$&"')],
])('settings saved with %s read the same as clean ones', async (_how, content) => {
  const clean = await load(CLEAN);
  expect(clean).toMatchObject({ check: 'a\nb\n', limits: { managers: 7, specialistsPerManager: 3 } });
  expect(await load(content)).toEqual(clean);
});
