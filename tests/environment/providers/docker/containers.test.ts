import { describe, expect, it } from 'vitest';
import { devImageTag } from '../../../../src/environment/providers/docker/image.ts';
import { dockerProvider } from '../../../../src/environment/providers/docker/provider.ts';
import { deriveImage, dockerHost } from '../../../bed/components.ts';
import { proxyEngine } from './engine-proxy.ts';
import { containersOf, createAddress, engine, failureOf, requestFor, shell } from './fixture.ts';

describe.skipIf(!dockerHost)('a container', () => {
  it('is labelled, limited and unprivileged, and holds no credential', async () => {
    const request = requestFor({ variables: { DOCKER_HOST: engine.endpoint, ANTHROPIC_API_KEY: 'made-up-key' } });
    const created = await dockerProvider.create(request);
    const details = await engine.docker.getContainer(`tmux-claude-${request.storeId}-box`).inspect();

    expect(created).toMatchObject({
      image: devImageTag(),
      relayFolder: '/var/tmp/tmux-claude',
      mounts: [],
      notices: [],
    });
    expect(details).toMatchObject({
      Config: { User: 'claude', Labels: { 'tmux-claude.store': request.storeId, 'tmux-claude.environment': 'box' } },
      HostConfig: { Init: true, Privileged: false, CapDrop: ['ALL'], Memory: 512 * 1024 * 1024, PidsLimit: 200 },
      Mounts: [],
    });
    expect(JSON.stringify([details, created])).not.toContain('made-up-key');
    const status = await shell(created.address, 'cat /proc/self/status');
    expect(status).toMatch(/CapBnd:\s+0+\n/);
    expect(status).toMatch(/NoNewPrivs:\s+1/);
  });

  it('stops without being killed, and keeps its files for the next start', async () => {
    const address = await createAddress();
    await shell(address, 'echo kept > ~/file');
    await dockerProvider.stop(address);
    expect((await engine.docker.getContainer(String(address.container)).inspect()).State.ExitCode).toBe(143);
    expect((await failureOf(dockerProvider.open(address, ['true']))).code).toBe('wrong_state');
    await dockerProvider.start(address);
    expect(await shell(address, 'cat ~/file')).toBe('kept');
  });

  it('is gone when either of two concurrent destroys returns', async () => {
    const address = await createAddress();
    const destroy = () => dockerProvider.destroy(address).then(() => dockerProvider.status(address));
    expect(await Promise.all([destroy(), destroy()])).toEqual(['missing', 'missing']);
  });

  it('counts as stopped while paused, and start resumes it', async () => {
    const address = await createAddress();
    await engine.docker.getContainer(String(address.container)).pause();
    expect(await dockerProvider.status(address)).toBe('stopped');
    await dockerProvider.start(address);
    expect(await dockerProvider.status(address)).toBe('running');
  });

  it.each([
    ['no label', {}],
    ["another store's label", { 'tmux-claude.store': 'other', 'tmux-claude.environment': 'box' }],
  ])('with our name and %s is never touched', async (_, Labels) => {
    const request = requestFor();
    const { address } = await dockerProvider.create(request);
    await dockerProvider.destroy(address);
    const spec = { name: address.container, Image: devImageTag(), Cmd: ['sleep', '600'], Labels };
    const lookAlike = await engine.docker.createContainer(spec);
    await lookAlike.start();

    expect(await dockerProvider.status(address)).toBe('missing');
    await dockerProvider.stop(address);
    await dockerProvider.destroy(address);
    expect((await failureOf(dockerProvider.start(address))).code).toBe('not_found');
    expect((await failureOf(dockerProvider.open(address, ['true']))).code).toBe('not_found');
    expect((await failureOf(dockerProvider.create(request))).code).toBe('already_exists');
    expect((await lookAlike.inspect()).State.Running).toBe(true);
  });

  it('is reported as out of reach, not as missing, when its engine is down', async () => {
    const { variables, stop } = await proxyEngine();
    const address = await createAddress({ variables });
    stop();
    for (const verb of ['status', 'start', 'stop', 'destroy'] as const) {
      expect((await failureOf(dockerProvider[verb](address))).code).toBe('engine_unavailable');
    }
  });
});

describe.skipIf(!dockerHost)('a custom image', () => {
  it.each([
    ['USER root', '1000:1000'],
    ['USER 0:0', '1000:1000'],
    ['USER ""', '1000:1000'],
    ['USER 4321:4321', '4321:4321'],
  ])('with %s runs as %s and can make the relay folder', async (line, user) => {
    const { address, relayFolder } = await dockerProvider.create(requestFor({ image: await deriveImage(line) }));
    expect(await shell(address, `mkdir ${relayFolder}; echo "$(id -u):$(id -g)"`)).toBe(user);
  });

  it('has its entry point, health check and working folder set aside', async () => {
    const image = await deriveImage('ENTRYPOINT ["false"]\nCMD ["x"]\nHEALTHCHECK CMD false\nWORKDIR /root');
    const address = await createAddress({ image });
    expect(await shell(address, 'pwd')).toBe('/');
    expect((await engine.docker.getContainer(String(address.container)).inspect()).State.Health).toBeUndefined();
  });

  it.each([
    ['USER root\nRUN rm "$(command -v node)"', 'missing_tool', 'has no node'],
    ['USER root\nRUN chmod 755 /var/tmp', 'startup_failed', 'write to /var/tmp/tmux-claude'],
    ['USER root\nRUN useradd -o -u 0 toor\nUSER toor', 'startup_failed', 'uid 0'],
    ['USER stranger', 'startup_failed', 'stranger'],
  ])('made by %j is refused each time, and leaves no container', async (lines, code, words) => {
    const request = requestFor({ image: await deriveImage(lines) });
    for (const _ of ['first', 'second']) {
      const failure = await failureOf(dockerProvider.create(request));
      expect(failure).toMatchObject({ code, message: expect.stringContaining(words) });
    }
    expect(await containersOf(request)).toEqual([]);
  });
});

describe.skipIf(!dockerHost)('a create that is cut short leaves no container', () => {
  it.each(['/containers/create', '/start'])('when cancelled during %s', async (step) => {
    const cancel = new AbortController();
    const { variables } = await proxyEngine({ answer: (path) => void (path.includes(step) && cancel.abort()) });
    const request = requestFor({ variables, signal: cancel.signal });
    expect((await failureOf(dockerProvider.create(request))).code).toBe('cancelled');
    expect(await containersOf(request)).toEqual([]);
  });

  it('when the disk is full', async () => {
    const full = { status: 500, json: { message: 'mkdir /var/lib/docker/x: no space left on device' } };
    const { variables } = await proxyEngine({ answer: (path) => (path.endsWith('/start') ? full : undefined) });
    const request = requestFor({ variables });
    expect((await failureOf(dockerProvider.create(request))).code).toBe('disk_full');
    expect(await containersOf(request)).toEqual([]);
  });
});
