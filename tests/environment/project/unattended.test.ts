import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hasSshHost, newUnattendedWorld } from '../../hub/deputy/fixture.ts';
import { bash, say } from '../../world/model.ts';

const [TOKEN, PASSWORD] = ['made-up-secret-4711', 'made-up-password-0815'];

const holdersIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => [TOKEN, PASSWORD].some((secret) => readFileSync(path).includes(secret)));

test.skipIf(!hasSshHost)(
  "an unattended hierarchy gets its setup, its secrets and its user's Claude Code, and leaves no secret behind",
  { timeout: 240_000 },
  async () => {
    const { world, sshd } = await newUnattendedWorld();
    const setup = 'echo "$TOKEN $(cat ~/.netrc)" | tr a-z A-Z > installed; test ! -e broken || ! echo "401 for $TOKEN"';
    world.repository.commit({ 'tmux-claude.yaml': JSON.stringify({ setup }), '.gitignore': 'installed\n' });
    world.home.write({ '.netrc': `password ${PASSWORD}`, '.claude/CLAUDE.md': 'Prefer walnuts.\n' });
    const flags = ['--env', 'box', '--unattended', '--pass-env', 'TOKEN', '--pass-file', '~/.netrc', '--json'];
    const started = await world.cli(['up', ...flags], { env: { TOKEN } });
    expect(started.exitCode, started.stderr).toBe(0);
    const { instanceId: id } = JSON.parse(started.stdout);
    expect(holdersIn(world.env.TMUX_CLAUDE_HOME)).toEqual([]);

    const { instanceId: child } = await world.spawn({ role: 'manager', parentId: id });
    const seen = world.model.resultOf(child, bash('cat installed'), say('Seen.'));
    await world.call('send', { instanceId: child, text: 'Look.' });
    expect(await seen).toBe(`${TOKEN} password ${PASSWORD}`.toUpperCase());
    expect(JSON.stringify(world.model.seen(child))).toContain('walnuts');

    world.repository.commit({ broken: '' });
    const { stderr } = await world.cli(['up', ...flags], { env: { TOKEN } });
    expect(stderr).toMatch(/401 for \[secret\]\s+setup exited with code 1/);
    expect(sshd.home.read('.netrc')).toContain(PASSWORD);

    await world.call('down', { instanceId: id });
    expect([...holdersIn(sshd.home.path), ...holdersIn(world.env.TMUX_CLAUDE_HOME)]).toEqual([]);
    expect(existsSync(join(sshd.home.path, '.claude/CLAUDE.md'))).toBe(false);
  },
);
