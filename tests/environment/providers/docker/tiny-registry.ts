import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import { onTestFinished } from 'vitest';
import { randomId } from './fixture.ts';

const MANIFEST_TYPE = 'application/vnd.docker.distribution.manifest.v2+json';

const digestOf = (blob: Buffer) => `sha256:${createHash('sha256').update(blob).digest('hex')}`;
const pointerTo = (mediaType: string, blob: Buffer) => ({ mediaType, size: blob.length, digest: digestOf(blob) });
const json = (value: unknown) => Buffer.from(JSON.stringify(value));

/** An image registry on loopback whose one image, `empty`, has no files. Resolves with its `host:port`. */
export async function tinyRegistry(): Promise<string> {
  const emptyTar = Buffer.alloc(1024);
  const layer = gzipSync(emptyTar);
  const config = json({
    os: 'linux',
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    config: { Labels: { unique: randomId() } },
    rootfs: { type: 'layers', diff_ids: [digestOf(emptyTar)] },
  });
  const manifest = json({
    schemaVersion: 2,
    mediaType: MANIFEST_TYPE,
    config: pointerTo('application/vnd.docker.container.image.v1+json', config),
    layers: [pointerTo('application/vnd.docker.image.rootfs.diff.tar.gzip', layer)],
  });
  const files = new Map([
    ['/v2/', json({})],
    ['/v2/empty/manifests/latest', manifest],
    [`/v2/empty/manifests/${digestOf(manifest)}`, manifest],
    [`/v2/empty/blobs/${digestOf(config)}`, config],
    [`/v2/empty/blobs/${digestOf(layer)}`, layer],
  ]);
  const server = createServer(({ url = '' }, response) => {
    const body = files.get(url) ?? json({ errors: [{ code: 'MANIFEST_UNKNOWN', message: 'manifest unknown' }] });
    const type = body === manifest ? MANIFEST_TYPE : 'application/json';
    response.writeHead(files.has(url) ? 200 : 404, { 'content-type': type, 'content-length': body.length }).end(body);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}
