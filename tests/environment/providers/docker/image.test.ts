import { appendFileSync, cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { describe, expect, it, onTestFinished } from 'vitest';
import { connect } from '../../../../src/environment/providers/docker/engine.ts';
import { buildDevImage, devImageTag, hasImage } from '../../../../src/environment/providers/docker/image.ts';
import { dockerProvider } from '../../../../src/environment/providers/docker/provider.ts';
import { recipeFor } from '../../../../src/environment/providers/docker/recipe.ts';
import { packageFile } from '../../../../src/platform/files/package-root.ts';
import { baseImage, deriveImage, dockerHost, imageSources } from '../../../bed/components.ts';
import { proxyEngine } from './engine-proxy.ts';
import { containersOf, engine, failureOf, randomId, requestFor, scratchFolder } from './fixture.ts';
import { tinyRegistry } from './tiny-registry.ts';

const quietly = { progress: () => {}, signal: new AbortController().signal };

function removeAfterTest(image: string): void {
  onTestFinished(() =>
    engine.docker
      .getImage(image)
      .remove()
      .catch(() => {}),
  );
}

/** Sources that no image is tagged for yet, but whose layers the engine has. */
async function freshSources() {
  const tag = randomId();
  await engine.docker.getImage(String(baseImage)).tag({ repo: 'tmux-claude-test-alias', tag });
  const sources = { ...imageSources, baseImage: `tmux-claude-test-alias:${tag}` };
  removeAfterTest(sources.baseImage);
  removeAfterTest((await recipeFor(sources)).tag);
  return sources;
}

/** A base image whose npm is this script. */
async function baseThatRuns(script: string) {
  const label = `tmux-claude-test=${randomId()}`;
  const shim = '/usr/local/bin/npm';
  const image = await deriveImage(
    `USER root\nRUN rm -f ${shim}; printf '#!/bin/sh\\n${script}\\n' > ${shim}; chmod +x ${shim}\nLABEL ${label}`,
  );
  removeAfterTest(image);
  const filters = { label: [label] };
  onTestFinished(() =>
    engine.docker.pruneImages({ filters }).then(
      () => {},
      () => {},
    ),
  );
  const remains = async () => ({
    containers: (await engine.docker.listContainers({ all: true, filters })).length,
    images: (await engine.docker.listImages({ all: true, filters })).flatMap(({ RepoTags }) => RepoTags ?? ['layer']),
  });
  return { image, remains, sources: { baseImage: image, npmRegistry: 'http://127.0.0.1/never-asked/' } };
}

describe("the dev image's recipe", () => {
  it.each(['images/Dockerfile', 'setup-scripts/claude-dev-setup.sh'])('gets a new tag when %s changes', (file) => {
    const copy = scratchFolder();
    for (const folder of ['images', 'setup-scripts'])
      cpSync(packageFile(folder), join(copy, folder), { recursive: true });
    expect(devImageTag(copy)).toBe(devImageTag());
    appendFileSync(join(copy, file), '\n');
    expect(devImageTag(copy)).toMatch(/^tmux-claude-dev:[0-9a-f]{12}$/);
    expect(devImageTag(copy)).not.toBe(devImageTag());
  });

  it("is tagged by a CA bundle's certificates, and leaves its private key out", async () => {
    const caBundle = join(scratchFolder(), 'ca.pem');
    const recipeWith = (content: string) => {
      writeFileSync(caBundle, content);
      return recipeFor({ caBundle });
    };
    const first = await recipeWith(`-----BEGIN PRIVATE KEY-----\nx\n-----END PRIVATE KEY-----\n${rootCertificates[0]}`);
    expect(first.files['ca-bundle.pem']).toBe(`${rootCertificates[0]}\n`);
    expect((await recipeWith(String(rootCertificates[1]))).tag).not.toBe(first.tag);
    expect((await failureOf(recipeWith('nothing'))).message).toContain('holds no certificate');
    expect((await failureOf(recipeFor({ caBundle: `${caBundle}.absent` }))).message).toContain('cannot be read');
  });

  it.each(['https://me:hunter2@mirror.invalid/', 'https://mirror.invalid/?token=hunter2', 'me:hunter2@mirror.invalid'])(
    'refuses the registry %s without repeating it',
    async (npmRegistry) => {
      const failure = await failureOf(recipeFor({ npmRegistry }));
      expect(failure.code).toBe('invalid_argument');
      expect(failure.advice).not.toContain('hunter2');
    },
  );
});

describe.skipIf(!dockerHost)('building the dev image', () => {
  it('tags it for its sources and for calls that give none', async () => {
    const { image } = await buildDevImage(engine, await freshSources(), quietly);
    expect(image).toMatch(new RegExp(`^${devImageTag()}-[0-9a-f]{12}$`));
    expect((await engine.docker.getImage(image).inspect()).RepoTags).toContain(devImageTag());
  });

  it('happens on first use only, with progress', async () => {
    const lines: string[] = [];
    const request = requestFor({ imageSources: await freshSources(), progress: (line) => lines.push(line) });
    await dockerProvider.create(request);
    expect(lines.splice(0).join('\n')).toMatch(/^Building the Claude dev image .*\nStep 1\//);
    await dockerProvider.create({ ...request, name: 'second' });
    expect(lines).toEqual([]);
  });

  it('is shared by concurrent callers, and goes on when one of them gives up', async () => {
    const sources = await freshSources();
    const cancel = new AbortController();
    let builds = 0;
    const counting = await proxyEngine({ answer: (path) => void (path.startsWith('/build') && builds++) });
    const through = connect(counting.endpoint);
    const onStep = (line: string) => line.startsWith('Step') && cancel.abort();
    const [first, second] = await Promise.all([
      failureOf(buildDevImage(through, sources, { signal: cancel.signal, progress: onStep })),
      buildDevImage(through, sources, quietly),
    ]);
    expect([first.code, builds, await hasImage(engine, second.image)]).toEqual(['cancelled', 1, true]);
  });

  it('shows the end of the log when it fails, and leaves nothing', async () => {
    const { image, sources, remains } = await baseThatRuns('echo the mirror is down >&2; exit 1');
    const request = requestFor({ imageSources: sources });
    const failure = await failureOf(dockerProvider.create(request));
    expect(failure).toMatchObject({
      code: 'image_unavailable',
      message: expect.stringContaining('the mirror is down'),
    });
    expect(failure.next).toMatch(/tmux-claude image build.*--base-image.*--npm-registry.*--ca-bundle/);
    expect(await remains()).toEqual({ containers: 0, images: [image] });
    expect(await containersOf(request)).toEqual([]);
  });

  it('reports a full disk as such', async () => {
    const { sources } = await baseThatRuns('echo npm error code ENOSPC >&2; exit 1');
    expect((await failureOf(buildDevImage(engine, sources, quietly))).code).toBe('disk_full');
  });

  it('reports an engine that goes away in the middle', async () => {
    const { sources, remains } = await baseThatRuns('echo stuck >&2; sleep 600');
    const { endpoint, stop } = await proxyEngine();
    const progress = (line: string) => line === 'stuck' && stop();
    const failure = await failureOf(buildDevImage(connect(endpoint), sources, { ...quietly, progress }));
    expect(failure.code).toBe('engine_unavailable');
    await expect.poll(remains, { timeout: 30_000 }).toMatchObject({ containers: 0 });
  });

  it('stops when its only caller gives up', async () => {
    const { sources, remains } = await baseThatRuns('echo stuck >&2; sleep 600');
    const cancel = new AbortController();
    const progress = (line: string) => line === 'stuck' && cancel.abort();
    const failure = await failureOf(buildDevImage(engine, sources, { signal: cancel.signal, progress }));
    expect(failure.code).toBe('cancelled');
    await expect.poll(remains, { timeout: 30_000 }).toMatchObject({ containers: 0 });
  });
});

// Elsewhere the engine is in a VM, with a loopback of its own.
describe.skipIf(!dockerHost || process.platform !== 'linux')('a custom image that the engine lacks', () => {
  it('is pulled with progress, and refused if it has no shell', async () => {
    const image = `${await tinyRegistry()}/empty`;
    removeAfterTest(image);
    const lines: string[] = [];
    const request = requestFor({ image, progress: (line) => lines.push(line) });
    expect((await failureOf(dockerProvider.create(request))).message).toContain('cannot run /bin/sh');
    expect(lines.join('\n')).toContain(`Downloaded newer image for ${image}`);
    expect(await containersOf(request)).toEqual([]);
  });

  it('is named in the error when it cannot be pulled', async () => {
    const image = `${await tinyRegistry()}/absent:1`;
    const failure = await failureOf(dockerProvider.create(requestFor({ image })));
    expect(failure).toMatchObject({ code: 'image_unavailable', message: expect.stringContaining(image) });
  });

  it('must have a well-formed name', async () => {
    expect((await failureOf(dockerProvider.create(requestFor({ image: 'two words' })))).code).toBe('invalid_argument');
  });
});
