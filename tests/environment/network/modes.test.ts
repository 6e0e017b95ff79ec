import { request } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect } from 'node:net';
import { describe, expect, test } from 'vitest';
import { findHome } from '../../../src/state/settings/home.ts';
import { loadSettings } from '../../../src/state/settings/settings.ts';
import { newWorld } from '../../world/fixture.ts';
import { curl, makeCertificate, startServer } from './servers.ts';

/** An office's proxy, which alone knows where the names under .invalid are. */
async function startOfficeProxy(ports, certificate) {
  const asked = [];
  const note = ({ method, url, headers }) =>
    asked.push(`${method} ${url} ${atob(headers['proxy-authorization'].slice(6))}`);
  const answer = (request, response) => response.end(`office ${note(request)}`);
  const { server, port } = await startServer(answer, certificate && createHttpsServer(certificate));
  server.on('connect', (request, socket) => {
    note(request);
    const far = connect(ports[request.url], '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    socket
      .on('error', () => {})
      .pipe(far)
      .on('error', () => {})
      .pipe(socket);
  });
  return { asked, url: `${certificate ? 'https' : 'http'}://me:office-secret@localhost:${port}` };
}

test('a policy is refused where it cannot be enforced, and a project can only tighten it', async () => {
  const world = await newWorld();
  const root = { role: 'executive', context: '', workDir: '.' };
  const { stderr, exitCode } = await world.cli(['up', '--network', 'none', 'Hello.']);
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining('local cannot enforce the network policy "none"')]);
  expect((await world.refusal('spawn', { ...root, networkAllow: ['npm'] })).next).toContain('--network allowlist');
  expect((await world.refusal('env_create', { name: 'a', kind: 'local', network: 'none' })).code).toBe(
    'invalid_argument',
  );
  expect(await world.call('env_list')).toEqual({ environments: [] });
  await world.call('env_create', { name: 'here', kind: 'local' });
  const existing = await world.refusal('spawn', { ...root, environment: 'here', network: 'allowlist' });
  expect(existing.message).toBe('The network of here is open, and cannot become allowlist.');
  expect((await world.refusal('network_allow', { entries: ['npm'], name: 'here' })).code).toBe('wrong_state');

  const modeWith = async (user, project, flags = {}) => {
    world.folder('state').write({ 'config.yaml': user });
    world.repository.write({ 'tmux-claude.yaml': project });
    const sources = { home: findHome(world.env), projectFolder: world.repository.path, variables: {}, flags };
    return (await loadSettings(sources)).network;
  };
  expect(await modeWith('network: allowlist', 'network: open')).toBe('allowlist');
  expect(await modeWith('network: none', 'network: allowlist')).toBe('none');
  expect(await modeWith('network: allowlist', '')).toBe('allowlist');
  expect(await modeWith('', 'network: none')).toBe('none');
  expect(await modeWith('', 'network: none', { network: 'open' })).toBe('open');
  await expect(modeWith('network: allowlist', 'networkAllow: [example.com]')).rejects.toThrow(/yaml:1: .*could widen/);
});

describe.skipIf(!process.env.TEST_DOCKER_HOST)("behind the host's own proxy", () => {
  test('`none` reaches only its model, over TLS and with a login that stays outside; `allowlist` its hosts', async () => {
    const certificate = makeCertificate('model.invalid', 'localhost');
    const secureModel = await startServer((asked, response) => {
      const { method, headers } = asked;
      const answered = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      asked.pipe(request(world.model.url + asked.url, { method, headers }, answered).on('error', () => {}));
    }, createHttpsServer(certificate));
    const site = await startServer();
    const ports = { 'model.invalid:443': secureModel.port, 'site.invalid:8080': site.port };
    const [office, plainOffice] = [await startOfficeProxy(ports, certificate), await startOfficeProxy(ports)];
    const login = 'sk-ant-oat01-made-up-0123456789';
    const variables = {
      ...{ ANTHROPIC_API_KEY: '', CLAUDE_CODE_OAUTH_TOKEN: login, ANTHROPIC_BASE_URL: 'https://model.invalid' },
      ...{ HTTPS_PROXY: office.url, HTTP_PROXY: plainOffice.url, NO_PROXY: 'direct.invalid' },
      NODE_EXTRA_CA_CERTS: certificate.file,
    };
    const world = await newWorld({ environment: 'docker', variables });

    await world.spawn({ network: 'none', task: 'Hello.' });
    await world.settle('exec_1');
    expect(world.model.seen('exec_1').headers).toMatchObject({
      authorization: `Bearer ${login}`,
      host: 'model.invalid',
    });
    const inside = await world.sh('exec_1', 'env; cat /var/tmp/tmux-claude/instances/exec_1/*.*');
    expect(inside).toContain('tmux-claude-link-');
    expect(inside).not.toMatch(/sk-ant-oat|office-secret/);
    expect(await curl(world, 'exec_1', `http://localhost:${site.port}/`)).toMatch(/the network is none.\n 403$/);
    expect((await world.refusal('network_allow', { entries: ['npm'], name: 'exec_1' })).code).toBe('wrong_state');
    // The proxy admits the model's API too, and adds nothing.
    expect(await curl(world, 'exec_1', 'https://model.invalid/plain', '--insecure')).toBe(' 404');
    expect(secureModel.requests.find(({ url }) => url === '/plain').headers).not.toHaveProperty('authorization');
    expect(new Set(office.asked.splice(0))).toEqual(new Set(['CONNECT model.invalid:443 me:office-secret']));

    const entries = 'site.invalid:8080,direct.invalid';
    await world.cli(['env', 'create', 'box', '--network', 'allowlist', '--network-allow', entries]);
    await world.cli(['hub', 'stop']);
    expect(await curl(world, 'box', 'http://site.invalid:8080/a')).toMatch(/^office \d 200$/);
    expect(await curl(world, 'box', 'http://site.invalid:8080/b', '--proxytunnel')).toBe('hello 200');
    expect(await curl(world, 'box', 'http://direct.invalid/')).toMatch(/does not resolve.\n 502$/);
    expect(await curl(world, 'box', 'http://other.invalid/')).toMatch(/403$/);
    expect(plainOffice.asked).toEqual(['GET http://site.invalid:8080/a me:office-secret']);
    expect(office.asked.filter((line) => !line.includes('model.invalid'))).toEqual([
      'CONNECT site.invalid:8080 me:office-secret',
    ]);
  });
});
