import { join } from 'node:path';
import { Failure } from '../../../../platform/failure.ts';
import { readIfPresent } from '../../../../platform/files/private-file.ts';
import { type JsonObject, parseObject } from '../../../../platform/json.ts';
import { gcloudFolder, type Variables } from './variables.ts';

export type Credential = { token: string } | { key: JsonObject } | { metadataHost: string };

export const LOG_IN =
  'Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key file.';

/** In the order in which Pulumi's provider looks, so that both act as the same account. */
export function requireCredential(variables: Variables): Credential {
  const { GOOGLE_OAUTH_ACCESS_TOKEN: token, GCE_METADATA_HOST: metadataHost } = variables;
  if (token) return { token };
  for (const name of ['GOOGLE_CREDENTIALS', 'GOOGLE_APPLICATION_CREDENTIALS']) {
    const value = variables[name];
    if (!value) continue;
    const key = parseObject(value.trimStart().startsWith('{') ? value : readOrNothing(value));
    if (key) return { key };
    throw new Failure('missing_credential', `${name} does not lead to a Google credential in JSON.`, LOG_IN);
  }
  const key = parseObject(readOrNothing(join(gcloudFolder(variables), 'application_default_credentials.json')));
  if (key) return { key };
  // Only when it is named: off GCP, a search for a metadata server just hangs.
  if (metadataHost) return { metadataHost };
  throw new Failure('missing_credential', 'There are no Google credentials.', LOG_IN);
}

export function readOrNothing(path: string): string {
  try {
    return readIfPresent(path) ?? '';
  } catch {
    return '';
  }
}
