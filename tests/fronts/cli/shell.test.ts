import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { findProgram, hasTmux } from '../../bed/components.ts';
import { newWorld } from '../../world/fixture.ts';

const COMPLETE = {
  bash: (line) => `eval "$(tmux-claude completion bash)"; read -ra COMP_WORDS <<< '${line}'
    COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _tmux_claude; printf '%s\\n' "\${COMPREPLY[@]}"`,
  zsh: (line) => `compdef() { :; }; compadd() { print -l \${(P)2}; }; eval "$(tmux-claude completion zsh)"
    words=(${line}); CURRENT=$#words; _tmux_claude`,
  fish: (line) => `tmux-claude completion fish | source; complete -C '${line}'`,
};

test.skipIf(!hasTmux)('each shell completes commands, flags, choices and running instances', async () => {
  const world = await newWorld({ light: true });
  const complete = async (shell, line) =>
    (await execa(shell, ['-c', COMPLETE[shell](line)], { env: world.env, extendEnv: false })).stdout.split('\n');

  expect(await complete('bash', 'tmux-claude send ex')).toEqual(['']);
  expect(existsSync(join(world.root, 'state'))).toBe(false);

  await world.spawn({ name: 'example' });
  expect(await complete('bash', 'tmux-claude vm ter')).toEqual(['terminate']);
  expect(await complete('bash', 'tmux-claude ls --json --role ma')).toEqual(['manager']);
  expect(await complete('bash', 'tmux-claude up --task-f')).toEqual(['--task-file']);
  expect(await complete('bash', 'tmux-claude up --env lo')).toEqual(['local']);
  expect(await complete('bash', 'tmux-claude send exec_1 ex')).toEqual(['']);
  for (const shell of Object.keys(COMPLETE).filter(findProgram))
    expect((await complete(shell, 'tmux-claude read --lines 5 ex')).sort(), shell).toEqual(['example', 'exec_1']);
});

test('`install` gives Claude Code a server that starts whatever its PATH is, and replaces one only when told to', async () => {
  const world = await newWorld();
  const claude = (...args) => execa('claude', ['mcp', ...args], { env: world.env, extendEnv: false, input: '' });
  await claude('add', 'tmux-claude', '--scope', 'user', '--', 'the-old-server');

  expect(await world.cli(['install'])).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('Add --force') });
  expect(world.home.read('.claude.json')).toContain('the-old-server');
  expect((await world.cli(['install', '--force'])).exitCode).toBe(0);
  const { command, args } = JSON.parse(world.home.read('.claude.json')).mcpServers['tmux-claude'];
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(new StdioClientTransport({ command, args, env: { ...world.env, PATH: world.root } }));
  expect(client.getServerVersion().name).toBe('tmux-claude');
  await client.close();

  expect((await world.cli(['uninstall'])).exitCode).toBe(0);
  expect(world.home.read('.claude.json')).not.toContain('cli.js');
  expect((await world.cli(['install'], { env: { PATH: world.root } })).stderr).toContain('`claude` is not on PATH.');
});
