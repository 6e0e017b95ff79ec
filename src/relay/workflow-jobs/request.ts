import { readFile, stat } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { basename, dirname } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { errnoOf, Failure, messageOf } from '../../platform/failure.ts';
import { realFolder, writeEntry } from '../../platform/files/write-within.ts';
import { limitBytes } from '../../platform/limit-bytes.ts';
import type { JobReply, WebRequest } from '../../protocol/workflow-jobs.ts';
import { sendRequest } from './send-request.ts';

const MAX_REDIRECTS = 10;
const MAX_BODY_BYTES = 4 * 1024 * 1024;
const MAX_UPLOAD_BYTES = 256 * 1024 * 1024;

export async function request(job: WebRequest, signal: AbortSignal): Promise<JobReply<'request'>> {
  const form = job.upload && (await formOf(job.upload));
  let { method } = job;
  let url = new URL(job.url);
  let body = form?.body ?? (job.body === undefined ? undefined : Buffer.from(job.body));
  let headers = { ...job.headers, ...form?.headers };
  try {
    for (let hop = 0; ; hop++) {
      const response = await sendRequest({ url, method, headers, body, variables: job.variables }, signal);
      const { statusCode: status = 0, headers: given } = response;
      if (![301, 302, 303, 307, 308].includes(status) || !given.location || hop === MAX_REDIRECTS) {
        const flat = Object.fromEntries(Object.entries(given).map(([name, value]) => [name, String(value)]));
        const saveTo = status < 300 ? job.saveTo : undefined;
        return { status, headers: flat, ...(await (saveTo ? save(response, saveTo) : read(response))) };
      }
      response.destroy();
      const next = new URL(given.location, url);
      // Any header may be a credential.
      if (next.origin !== url.origin)
        headers = Object.fromEntries(Object.entries(headers).filter(([name]) => /^(content-type|accept)$/.test(name)));
      if (status < 307 && method !== 'HEAD') [method, body] = ['GET', undefined];
      url = next;
    }
  } catch (error) {
    if (error instanceof Failure || (error instanceof Error && 'path' in error)) throw error;
    const next = "It is made from inside the run's environment, where localhost is that environment.";
    throw new Failure('not_found', `The request to ${url.origin} failed: ${messageOf(error) || errnoOf(error)}.`, next);
  }
}

async function formOf({ path, field, fields }: NonNullable<WebRequest['upload']>) {
  const stats = await stat(path);
  if (!stats.isFile() || stats.size > MAX_UPLOAD_BYTES)
    throw new Failure('invalid_argument', `${path} is not a file of at most 256 MiB.`, 'Send it with `run_script`.');
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  form.append(field, new Blob([await readFile(path)]), basename(path));
  const encoded = new Response(form);
  const headers = { 'content-type': encoded.headers.get('content-type') ?? '' };
  return { headers, body: Buffer.from(await encoded.arrayBuffer()) };
}

async function read(response: IncomingMessage) {
  const tooLarge = new Failure('invalid_argument', 'The response is over the limit of 4 MiB.', 'Use `download_file`.');
  const body = await buffer(limitBytes(response, MAX_BODY_BYTES, tooLarge));
  return { size: body.length, body: body.toString() };
}

async function save(response: IncomingMessage, path: string) {
  try {
    await writeEntry(realFolder(dirname(path)), { path: basename(path), kind: 'file' }, response);
  } finally {
    response.destroy();
  }
  return { size: (await stat(path)).size, body: '' };
}
