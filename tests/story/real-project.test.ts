import { expect, onTestFinished, test } from 'vitest';
import { dockerHost, findProgram } from '../bed/components.ts';
import { startServer } from '../environment/network/servers.ts';
import { DEV_IMAGE, devcontainer, projectWorld } from '../environment/project/fixture.ts';
import { answerPackage, startRegistry } from '../environment/project/registry.ts';
import { bash } from '../world/model.ts';
import { API_KEY, eventually } from '../world/world.ts';

const SERVER = `require('http').createServer((_, response) => response.end('The answer is ' + require('@example/answer'))).listen(3000);`;

test.skipIf(!dockerHost || !findProgram('docker'))(
  'agents work in the devcontainer, reach one host, never hold the key and are paused at their budget, while their server is on localhost',
  { timeout: 300_000 },
  async () => {
    const world = await projectWorld();
    onTestFinished(() => world.close());
    const { model } = world;
    const [allowed, refused] = [await startRegistry([answerPackage(world)]), await startServer()];
    world.home.write({ '.npmrc': allowed.npmrc });
    const project = world.project({
      ...devcontainer({
        build: { dockerfile: 'Dockerfile' },
        postCreateCommand: 'npm install --no-package-lock --no-audit --no-fund',
        postStartCommand: 'nohup node server.js &',
        forwardPorts: [3000],
      }),
      '.devcontainer/Dockerfile': `FROM ${DEV_IMAGE}\nUSER root\nRUN printf '#!/bin/sh\\necho compiler 7\\n' > /usr/local/bin/compiler && chmod +x /usr/local/bin/compiler\n`,
      'package.json': JSON.stringify({ dependencies: { '@example/answer': '1.0.0' } }),
      'server.js': SERVER,
      '.gitignore': 'node_modules\n',
    });

    const toolchain = model.resultOf('exec_1', bash('compiler; ls node_modules/@example'), bash('true'));
    const curl = `curl -s -o /dev/null -w '%{http_code} '`;
    const elsewhere = `${curl} --noproxy '' http://localhost:${refused.port}; ${curl} --noproxy '*' http://localhost:${refused.port}; true`;
    const reach = model.resultOf(
      'exec_1',
      bash(elsewhere),
      bash('echo started > work.txt; git add .; git commit -qm Start'),
    );
    const lastStraw = model.hold('exec_1', { ...bash('true'), usage: { input_tokens: 2_000_000 } });
    const overBudget = model.hold('exec_1');

    const flags = ['--network', 'allowlist', '--network-allow', `localhost:${allowed.port}`, '--pass-file', '~/.npmrc'];
    const { id, said } = await world.up(project, [...flags, '--budget-tokens', '2000000', 'Serve the answer.']);
    expect(await toolchain).toBe('compiler 7\nanswer');
    expect(allowed.downloads).toEqual(['@example/answer']);
    expect([await reach, refused.requests]).toEqual(['403 000', []]);
    await lastStraw.reached;

    const [, url] = /Port 3000 is at (\S+)\./.exec(said);
    const page = () =>
      fetch(url).then(
        (response) => response.text(),
        () => undefined,
      );
    expect(await eventually(page)).toBe('The answer is 42');

    // Everything that the container's user has written, and every process's arguments and variables.
    const search = async (text) => {
      const script = `read -r text; find / -xdev -user "$(id -u)" -type f -print0 2>/dev/null | xargs -0 sh -c 'cat "$@"' sh /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | node -e 'process.stdout.write(String(fs.readFileSync(0).includes(fs.readFileSync(3, "utf8").trim())))' 3<<END\n$text\nEND`;
      return (await world.call('env_exec', { name: id, command: ['sh', '-c', script], stdin: `${text}\n` })).stdout;
    };
    expect([await search('Serve the answer.'), await search(API_KEY)]).toEqual(['true', 'false']);
    expect(Object.values(model.seen(id).headers).join(' ')).toContain(API_KEY);

    lastStraw.release();
    await world.untilActivity(id, 'paused');
    const types = async () => (await world.call('events', { limit: 200 })).events.map(({ type }) => type);
    expect(await types()).toEqual(expect.arrayContaining(['setup.passed', 'network.refused']));
    await eventually(() => project.git('log', '--branches=tmux-claude', '--format=%s').includes('Start'));
    await eventually(async () => (await world.call('env_list')).environments[0].status === 'stopped');

    overBudget.release();
    await world.call('budget', { instanceId: id, tokens: 3_000_000 });
    await world.settle(id);
    expect(await world.sh(id, 'cat work.txt')).toBe('started');
    expect(await eventually(page)).toBe('The answer is 42');
  },
);
