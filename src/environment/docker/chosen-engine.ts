import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../contract/failure.ts';
import { asText, isObject, type JsonObject, parseObject } from '../../contract/json.ts';

export interface Candidate {
  endpoint: string;
  source: string;
}

/**
 * The engine that the user has chosen, if any. The order is that of the docker command's code, in which
 * DOCKER_HOST beats DOCKER_CONTEXT.
 */
export async function chosenEngine(variables: Record<string, string>): Promise<Candidate | 'default' | undefined> {
  const { DOCKER_HOST, DOCKER_CONTEXT, DOCKER_CONFIG, DOCKER_TLS, DOCKER_TLS_VERIFY, HOME } = variables;
  if (DOCKER_HOST) return candidate(DOCKER_HOST, 'DOCKER_HOST', Boolean(DOCKER_TLS || DOCKER_TLS_VERIFY));
  if (DOCKER_CONTEXT === 'default') return 'default';

  const folder = DOCKER_CONFIG || (HOME && join(HOME, '.docker'));
  if (DOCKER_CONTEXT) return fromContext(folder, DOCKER_CONTEXT, 'DOCKER_CONTEXT');
  if (!folder) return undefined;
  const file = join(folder, 'config.json');
  const current = asText((await readObject(file))?.currentContext);
  return current && current !== 'default' ? fromContext(folder, current, file) : undefined;
}

async function fromContext(folder: string | undefined, name: string, namedBy: string): Promise<Candidate> {
  const id = createHash('sha256').update(name).digest('hex');
  const endpoints = folder && (await readObject(join(folder, 'contexts', 'meta', id, 'meta.json')))?.Endpoints;
  const docker = isObject(endpoints) && isObject(endpoints.docker) ? endpoints.docker : {};
  const host = asText(docker.Host);
  if (!folder || !host) {
    throw new Failure(
      'engine_unavailable',
      `The Docker context "${name}", named by ${namedBy}, does not exist or names no engine.`,
      'Choose one from `docker context ls` with `docker context use`, or set DOCKER_HOST.',
    );
  }
  const tls = docker.SkipTLSVerify === true || existsSync(join(folder, 'contexts', 'tls', id, 'docker'));
  return candidate(host, `the Docker context "${name}"`, tls);
}

function candidate(host: string, source: string, tls: boolean): Candidate {
  const endpoint = host.includes('://') ? host.trim() : `tcp://${host.trim()}`;
  if (/^unix:\/\/./.test(endpoint)) return { endpoint, source };

  const scheme = endpoint.slice(0, endpoint.indexOf('://'));
  if (scheme !== 'unix' && (scheme !== 'tcp' || tls)) {
    throw new Failure(
      'engine_unavailable',
      `The engine named by ${source} is reached over ${scheme === 'tcp' ? 'TLS' : `${scheme}://`}, which is not supported.`,
      'Forward its socket (`ssh -NL /tmp/docker.sock:/var/run/docker.sock HOST`) and set DOCKER_HOST=unix:///tmp/docker.sock.',
    );
  }
  const authority = URL.canParse(endpoint) && new URL(endpoint).host;
  if (authority) return { endpoint: `tcp://${authority}`, source };
  throw new Failure(
    'engine_unavailable',
    `The address in ${source} is not that of a Docker engine.`,
    'Write it as unix:///path/to/socket or tcp://host:port.',
  );
}

/** Like the docker command, this goes on without a file that cannot be read. */
function readObject(file: string): Promise<JsonObject | undefined> {
  return readFile(file, 'utf8').then(parseObject, () => undefined);
}
