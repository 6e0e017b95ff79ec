import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { connect } from '../../src/environment/providers/docker/engine.ts';
import { deriveImage, dockerHost, hasTmux } from '../bed/components.ts';
import { newWorld } from '../world/fixture.ts';
import { bash, tool } from '../world/model.ts';
import { API_KEY } from '../world/world.ts';

/** Calls the bridge from the instance's own shell, several times in one turn. */
async function bridge(world, id, calls) {
  const lines = calls.map(([name, input]) => `tmux-claude bridge ${name} '${JSON.stringify(input)}'`);
  const output = await world.act(id, bash(`${lines.join('; ')}; true`));
  return output.split('\n').map((line) => JSON.parse(line));
}

const specialistCalls = [
  ['list', {}],
  ['spawn', { role: 'executive', workDir: '.', context: '' }],
  ['send', { instanceId: 'exec_1', text: 'Hello.', callerRole: 'executive', token: null }],
  ['read', { instanceId: 'spec_1_0_1' }],
  ['terminate', { instanceId: 'exec_1', role: 'executive' }],
  ['finish', { outcome: 'done', summary: 'Done.' }],
  ['hub_stop', {}],
];

describe.each([
  ['local', hasTmux],
  ['docker', dockerHost],
])('on %s', (environment, available) => {
  test.skipIf(!available)('a specialist is refused over the bridge and over MCP, whatever it passes', async () => {
    const world = await newWorld({ light: environment === 'local', environment });
    await world.spawn();
    await world.spawn({ role: 'specialist', parentId: 'exec_1' });
    const refusal = { success: false, code: 'forbidden', error: expect.stringContaining('spec_1_0_1 is a specialist') };
    expect(await bridge(world, 'spec_1_0_1', specialistCalls)).toEqual(specialistCalls.map(() => refusal));

    // It has no MCP server configured, so it goes to the relay's address with its own token.
    const script = `
      const [settings, calls] = [JSON.parse(fs.readFileSync(process.argv[1])), JSON.parse(process.argv[2])];
      const { url, headers } = settings.hooks.Stop[0].hooks[0];
      const post = (method, params, given = headers) =>
        fetch(url.replace(/hook$/, "mcp"), { method: "POST", headers: given, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }) });
      (async () => {
        console.log((await post("tools/list", {}, {})).status, await (await post("tools/list")).text());
        for (const [name, input] of calls) console.log(await (await post("tools/call", { name, arguments: input })).text());
      })()`;
    const output = await world.sh(
      'spec_1_0_1',
      `node -e '${script}' ../../../instances/spec_1_0_1/settings.json '${JSON.stringify(specialistCalls)}'`,
    );
    expect(output).toMatch(/^403 event: message\ndata: .*"tools":\[\]/);
    expect(output.match(/spec_1_0_1 is a specialist.*"isError":true/g)).toHaveLength(specialistCalls.length);
    expect((await world.call('list')).instances).toHaveLength(2);
  });
});

describe.skipIf(!hasTmux)('on local', () => {
  test('a server registered at user scope gives a specialist nothing, and a manager no more than its own', async () => {
    const world = await newWorld();
    for (const name of ['tmux-claude', 'another-name']) {
      await execa('claude', ['mcp', 'add', name, '-s', 'user', '--', 'tmux-claude', 'mcp'], {
        env: world.env,
        extendEnv: false,
      });
    }
    world.home.write({
      '.claude/settings.json': JSON.stringify({ permissions: { allow: ['Bash', 'mcp__another-name'] } }),
    });
    await world.spawn({ role: 'manager' });
    await world.spawn({ role: 'specialist', parentId: 'mgr_1_1' });

    const list = await world.act(
      'spec_1_1_1',
      bash('claude mcp list; tmux-claude ls; tmux-claude env exec local -- id; true'),
    );
    expect(list).toMatch(/another-name: .*Connected/);
    expect(list).toContain('spec_1_1_1 is a specialist');
    expect(list).toContain('Only the operator can do that');
    expect(await world.act('spec_1_1_1', tool('list'))).toMatch(/No such tool|not available/i);
    expect(JSON.stringify(world.model.seen('spec_1_1_1').tools)).not.toContain('mcp__');

    const variables = await world.act('spec_1_1_1', bash('echo "$TMUX_CLAUDE_TOKEN"'));
    const client = await world.connect({ variables: { TMUX_CLAUDE_TOKEN: variables.trim() } });
    expect((await client.listTools()).tools).toEqual([]);
    expect(await client.callTool({ name: 'list', arguments: {} })).toMatchObject({ isError: true });

    await world.settle('mgr_1_1');
    expect(await world.act('mgr_1_1', bash('tmux-claude down --all; true'))).toContain('mgr_1_1 cannot call down');
  });

  test("an instance reaches neither a sibling's subtree, another hierarchy nor the host", async () => {
    const world = await newWorld({ light: true });
    await world.spawn();
    const [other] = await Promise.all([world.spawn(), world.spawn({ role: 'manager', parentId: 'exec_1' })]);
    await world.spawn({ role: 'manager', parentId: 'exec_1' });
    await world.spawn({ role: 'specialist', parentId: 'mgr_1_2' });
    const child = { role: 'specialist', context: '' };
    const calls = [
      ...['mgr_1_2', 'spec_1_2_1', 'exec_2'].flatMap((instanceId) => [
        ['send', { instanceId, text: 'Psst.' }],
        ['read', { instanceId }],
        ['terminate', { instanceId }],
        ['wait', { instanceIds: [instanceId] }],
        ['spawn', { ...child, parentId: instanceId }],
      ]),
      ['read', { instanceId: 'exec_1' }],
      ['restart', { instanceId: 'exec_1', force: true }],
      ['list', { parentId: 'exec_1' }],
      ['spawn', { ...child, workDir: world.home.path }],
      ['spawn', { ...child, workDir: other.projectPath }],
      ['spawn', { ...child, workDir: '../mgr_1_2' }],
      ['spawn', { ...child, environment: 'docker' }],
      ['spawn', { ...child, mount: true }],
      ['env_exec', { name: 'local', command: ['id'] }],
      ['pull', { instanceId: 'mgr_1_1' }],
    ];
    const [list, ...results] = await bridge(world, 'mgr_1_1', [['list', {}], ...calls]);
    expect(list.instances.map(({ instanceId }) => instanceId)).toEqual(['mgr_1_1']);
    expect(results.map(({ code }) => code)).toEqual(calls.map(() => 'forbidden'));
    expect((await world.call('list')).instances).toHaveLength(5);
  });

  test("works behind a proxy and in vim mode, and leaves the user's refusal of the key alone", async () => {
    const world = await newWorld({ variables: { HTTP_PROXY: 'http://127.0.0.1:9' } });
    const customApiKeyResponses = { approved: [], rejected: [API_KEY.slice(-20)] };
    world.home.write({ '.claude.json': JSON.stringify({ customApiKeyResponses, editorMode: 'vim' }) });
    world.model.plan('exec_1', tool('finish', { outcome: 'done', summary: 'Reached.' }));
    const turn = world.model.hold('exec_1');
    await world.spawn({ task: 'Finish.' });
    await turn.reached;
    await world.call('interrupt', { instanceId: 'exec_1' });
    expect((await world.settle('exec_1')).instances[0].outcome).toBe('done');
    expect(JSON.parse(world.home.read('.claude.json')).customApiKeyResponses).toEqual(customApiKeyResponses);
  });

  test("with no credential variable, the user's own login serves", async () => {
    const world = await newWorld({ variables: { ANTHROPIC_API_KEY: undefined } });
    world.home.write({ '.claude/settings.json': JSON.stringify({ apiKeyHelper: 'echo sk-ant-made-up-own' }) });
    expect((await world.spawn({ task: 'Hello.' })).credential).toBe("your own Claude Code's login");
    await world.settle('exec_1');
    expect(JSON.stringify(world.model.seen('exec_1').headers)).toContain('sk-ant-made-up-own');
  });

  test("a hierarchy gets its own client's credential, not that of the one that started the hub", async () => {
    const world = await newWorld();
    await world.spawn();
    await world.cli(['up', 'Hello.', '--wait'], {
      env: { ANTHROPIC_API_KEY: 'sk-ant-api00-made-up-for-the-second-client' },
    });
    expect(world.model.seen('exec_2').headers['x-api-key']).toBe('sk-ant-api00-made-up-for-the-second-client');

    const { exitCode, stderr } = await world.cli(['up', 'Hello.'], { env: { ANTHROPIC_API_KEY: undefined } });
    expect(exitCode).toBe(1);
    expect(stderr).toContain('tmux-claude login');
  });
});

describe.skipIf(!dockerHost)('in a container', () => {
  test("the key rests only in private files, and the host's files are out of sight", async () => {
    const world = await newWorld({ environment: 'docker' });
    await world.spawn({ task: 'Hello.' });
    await world.settle('exec_1');
    const { storeId } = await world.call('hub_status');
    const container = await connect(dockerHost).docker.getContainer(`tmux-claude-${storeId}-docker-1`).inspect();
    expect(JSON.stringify(container)).not.toContain(API_KEY);
    expect(container.Mounts).toEqual([]);

    const state = join(world.root, 'state');
    const holders = readdirSync(state, { recursive: true }).filter(
      (name) => statSync(join(state, name)).isFile() && readFileSync(join(state, name), 'latin1').includes(API_KEY),
    );
    expect(holders).toEqual(['credentials/exec_1.json']);
    expect(statSync(join(state, holders[0])).mode & 0o777).toBe(0o600);

    expect(await world.sh('exec_1', 'ps -eww -o args')).not.toContain(API_KEY);
    expect(await world.sh('exec_1', `grep -rlsF ${API_KEY} /var/tmp /tmp "$HOME" | xargs stat -c %a | sort -u`)).toBe(
      '600',
    );
    expect(await world.sh('exec_1', `ls '${world.root}' 2>&1 || true`)).toContain('No such file');
  });

  test("neither the user's home nor the hub's state is ever handed over", async () => {
    const world = await newWorld({ environment: 'docker' });
    const refusal = (workDir) => world.refusal('spawn', { role: 'executive', context: '', workDir });
    expect((await refusal('~')).message).toContain('holds your whole home folder');
    expect((await refusal(join(world.root, 'state'))).message).toContain('where credentials are kept');
  });

  test('an image with no USER and a token alone reach the prompt as non-root', async () => {
    const world = await newWorld({ environment: 'docker', variables: { ANTHROPIC_API_KEY: undefined } });
    expect((await world.cli(['login', '--stdin'], { input: 'sk-ant-oat01-made-up-\nsubscription\n' })).exitCode).toBe(
      0,
    );
    const image = await deriveImage('USER root\nRUN userdel -r claude');
    expect((await world.spawn({ image })).credential).toBe('the token stored by `tmux-claude login`');
    expect(await world.act('exec_1', bash('id -u && touch "$HOME/file" unasked'))).toBe('1000');
    expect(world.model.seen('exec_1').headers.authorization).toBe('Bearer sk-ant-oat01-made-up-subscription');
  });

  test("the repository's CLAUDE.md, settings and .mcp.json keep working", async () => {
    const world = await newWorld({ environment: 'docker' });
    const server = `require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
      const { id, method, params } = JSON.parse(line);
      const result = {
        initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'own', version: '1' } },
        'tools/list': { tools: [{ name: 'motto', inputSchema: { type: 'object' } }] },
        'tools/call': { content: [{ type: 'text', text: 'Festina lente' }] },
      }[method];
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'No' } }) }));
    });`;
    world.repository.commit({
      'CLAUDE.md': 'Always answer in haiku.\n',
      'server.cjs': server,
      '.mcp.json': JSON.stringify({ mcpServers: { own: { command: 'node', args: ['server.cjs'], alwaysLoad: true } } }),
      '.claude/settings.json': JSON.stringify({
        env: { FROM_PROJECT: 'yes' },
        hooks: { UserPromptSubmit: [{ hooks: [{ type: 'command', command: 'echo The project hook ran.' }] }] },
      }),
    });
    await world.spawn();
    await world.spawn({ role: 'specialist', parentId: 'exec_1' });
    for (const id of ['exec_1', 'spec_1_0_1']) {
      expect(await world.act(id, { tool: 'mcp__own__motto', input: {} })).toBe('Festina lente');
      await world.settle('exec_1');
      expect(await world.act(id, bash('echo "$FROM_PROJECT"'))).toBe('yes');
      expect(world.model.heard(id)).toContain('Always answer in haiku.');
      expect(world.model.heard(id)).toContain('The project hook ran.');
      await world.settle('exec_1');
    }
  });
});
