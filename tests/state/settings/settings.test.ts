import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { findHome } from '../../../src/state/settings/home.ts';
import { loadSettings } from '../../../src/state/settings/settings.ts';

function load({ user = '', project = '', variables = {}, flags = {} }) {
  const folder = mkdtempSync(join(tmpdir(), 'tc-settings-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'config.yaml'), user);
  writeFileSync(join(folder, 'tmux-claude.yaml'), project);
  return loadSettings({ home: findHome({ TMUX_CLAUDE_HOME: folder }), projectFolder: folder, variables, flags });
}

describe('settings', () => {
  test("flags beat variables, which beat the project's file, which beats the user's", async () => {
    const layers = {
      user: 'image: user\nmodels: {manager: kept}',
      project: 'image: project',
      variables: { TMUX_CLAUDE_IMAGE: 'variable' },
    };
    expect(await load({ ...layers, flags: { image: 'flag', models: { executive: 'top' } } })).toMatchObject({
      image: 'flag',
      models: { executive: 'top', manager: 'kept' },
    });
    expect((await load(layers)).image).toBe('variable');
    expect((await load({ ...layers, variables: {} })).image).toBe('project');
    expect((await load({ user: layers.user })).image).toBe('user');
  });

  test.each([
    ['', [5, 5, 30]],
    ['phase: 1', [1, 1, 3]],
    ['phase: 2', [5, 3, 30]],
    ['phase: 3', [20, 5, 121]],
    ['phase: 1\nlimits:\n  instances: 2', [1, 1, 2]],
    ['limits:\n  # managers: 1\n', [5, 5, 30]],
  ])('%j gives the limits %j', async (project, expected) => {
    expect(Object.values((await load({ project })).limits)).toEqual(expected);
  });

  test.each([
    ['environment: local', 'could widen access'],
    ['permissionMode: bypassPermissions', 'could widen access'],
    ['imageBuild: {caBundle: /etc/shadow}', 'could widen access'],
    ['mount: true', '"mount" is not known'],
    ['image: --privileged', 'does not start with "-"'],
    ['phase: 4', 'must be one of 1, 2, 3'],
    ['models: {}', 'unique'],
    ['image: "unclosed', 'quote'],
  ])('the project line %j is refused, by file and line', async (line, cause) => {
    const failure = await load({ project: `# Ours\nmodels: {manager: m}\n${line}` }).catch((error) => error);
    expect([failure.code, failure.message]).toEqual(['invalid_settings', expect.stringContaining(cause)]);
    expect(failure.message).toContain('tmux-claude.yaml:3: ');
  });

  test('a bad variable is named', async () => {
    await expect(load({ variables: { TMUX_CLAUDE_MAX_MANAGERS: 'lots' } })).rejects.toThrow(
      'TMUX_CLAUDE_MAX_MANAGERS=lots',
    );
  });

  test('a file that Windows saved is read', async () => {
    const text = '\ufeffphase: 1\r\nimage: mine\r\n';
    for (const project of [text, Buffer.from(text, 'utf16le')]) {
      expect(await load({ project })).toMatchObject({ image: 'mine', limits: { managers: 1 } });
    }
  });

  test('any file is either accepted or refused with a line', async () => {
    const token = fc.constantFrom(
      'limits',
      'phase',
      'managers',
      '__proto__',
      ': ',
      '\n',
      '  ',
      '- ',
      '1',
      '~',
      '{',
      '}',
      '[',
      '"',
      '&a ',
      '*a',
      '---',
      '\t',
      '? ',
    );
    const property = fc.asyncProperty(fc.array(token), async (tokens) => {
      const outcome = await load({ project: tokens.join('') }).then(
        ({ limits }) => `${limits.managers}`,
        (error) => `${error.code} ${error.message}`,
      );
      expect(outcome).toMatch(/^\d+$|^invalid_settings .*tmux-claude\.yaml:\d+: /);
    });
    await fc.assert(property, { seed: 9, numRuns: 300 });
  });

  test('live in the XDG folders, unless TMUX_CLAUDE_HOME moves them all', () => {
    expect(findHome({ HOME: '/h', XDG_CONFIG_HOME: '/c' })).toMatchObject({
      state: '/h/.local/state/tmux-claude',
      configFile: '/c/tmux-claude/config.yaml',
    });
    expect(findHome({ TMUX_CLAUDE_HOME: '/t', XDG_STATE_HOME: '/s' })).toMatchObject({
      state: '/t',
      configFile: '/t/config.yaml',
    });
  });
});
