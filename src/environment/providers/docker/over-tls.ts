import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { errnoOf, Failure, messageOf } from '../../../platform/failure.ts';

/** Always verifies the engine, since credentials go to it: against the folder's ca.pem, else the usual authorities. */
export function tlsAgent(folder: string): Agent {
  try {
    const [ca, cert, key] = ['ca.pem', 'cert.pem', 'key.pem'].map((name) => readIfThere(join(folder, name)));
    return new Agent({ secureContext: createSecureContext({ ca, cert, key }), rejectUnauthorized: true });
  } catch (error) {
    throw new Failure(
      'engine_unavailable',
      `The Docker certificates in ${folder} cannot be used (${messageOf(error)}).`,
      'It needs ca.pem, cert.pem and an unencrypted key.pem.',
    );
  }
}

export function tlsProblem(error: unknown): string | undefined {
  const code = errnoOf(error) ?? '';
  if (/^ERR_SSL_.*ALERT/.test(code)) return 'TLS: it does not accept our certificate';
  if (/^(EPROTO|ERR_SSL_.*)$/.test(code)) return 'TLS: the handshake failed';
  return /CERT|^UNABLE_TO_/.test(code) ? `TLS: its certificate is not trusted: ${messageOf(error)}` : undefined;
}

function readIfThere(file: string): Buffer | undefined {
  try {
    return readFileSync(file);
  } catch (error) {
    if (errnoOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
