import { createHash, createSign } from 'node:crypto';
import { execa } from 'execa';
import { Failure } from '../../../../platform/failure.ts';
import { asText, type JsonObject, parseObject } from '../../../../platform/json.ts';
import { type Credential, LOG_IN, requireCredential } from './credentials.ts';
import type { Variables } from './variables.ts';
import { ask } from './web.ts';

const TOKEN_URL = 'https://oauth2.googleapis.com/token';
const SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
/** Well under the few minutes that are left, at the least, on a token that somebody else has cached. */
const REUSE_MS = 60_000;

const recent = new Map<string, { token: string; until: number }>();

/** Google's own library reads the process's variables, and ours are those of whichever client calls. */
export async function accessToken(variables: Variables): Promise<string> {
  const credential = requireCredential(variables);
  if ('token' in credential) return credential.token;
  const digest = createHash('sha256').update(JSON.stringify(credential)).digest('hex');
  const known = recent.get(digest);
  if (known && known.until > Date.now()) return known.token;
  const token = await obtain(credential, variables);
  recent.set(digest, { token, until: Date.now() + REUSE_MS });
  return token;
}

async function obtain(credential: Exclude<Credential, { token: string }>, variables: Variables): Promise<string> {
  if ('metadataHost' in credential) {
    const url = `http://${credential.metadataHost}/computeMetadata/v1/instance/service-accounts/default/token`;
    return tokenIn(await ask(url, { headers: { 'Metadata-Flavor': 'Google' } }));
  }
  const { key } = credential;
  const url = asText(key.token_uri) ?? TOKEN_URL;
  const exchange = async (form: Variables) =>
    tokenIn(await ask(url, { method: 'POST', body: new URLSearchParams(form) }));
  if (key.type === 'authorized_user') {
    const fields = ['client_id', 'client_secret', 'refresh_token'].map((name) => [name, asText(key[name]) ?? '']);
    return exchange({ grant_type: 'refresh_token', ...Object.fromEntries(fields) });
  }
  if (key.type === 'service_account') {
    return exchange({ grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', assertion: signedClaim(key, url) });
  }
  return throughGcloud(variables);
}

function signedClaim(key: JsonObject, audience: string): string {
  const now = Math.floor(Date.now() / 1000);
  const claim = { iss: key.client_email, scope: SCOPE, aud: audience, iat: now, exp: now + 3600 };
  const parts = [{ alg: 'RS256', typ: 'JWT', kid: key.private_key_id }, claim];
  const body = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  try {
    return `${body}.${createSign('RSA-SHA256').update(body).sign(String(key.private_key), 'base64url')}`;
  } catch {
    throw refused("the service account's private key cannot be read");
  }
}

/** Federated and impersonated credentials come in many kinds, and gcloud knows them all. */
async function throughGcloud(variables: Variables): Promise<string> {
  const { GOOGLE_CREDENTIALS: file } = variables;
  // gcloud would take the text for a file's name, and repeat it in its error.
  if (file?.trimStart().startsWith('{')) throw refused('GOOGLE_CREDENTIALS must name a file for this kind');
  const env = { ...variables, ...(file && { GOOGLE_APPLICATION_CREDENTIALS: file }) };
  const options = { env, extendEnv: false, reject: false, stdin: 'ignore', timeout: 60_000 } as const;
  const { failed, stdout, stderr } = await execa(
    'gcloud',
    ['auth', 'application-default', 'print-access-token'],
    options,
  );
  if (!failed) return stdout.trim();
  throw refused(stderr?.split('\n')[0] || 'this kind needs gcloud on the PATH');
}

function tokenIn({ status, text }: { status: number; text: string }): string {
  const answer = parseObject(text);
  const token = asText(answer?.access_token);
  if (token) return token;
  throw refused(asText(answer?.error_description) ?? asText(answer?.error) ?? `status ${status}`);
}

function refused(reason: string): Failure {
  return new Failure('missing_credential', `The Google credentials do not work: ${reason.replace(/\.$/, '')}.`, LOG_IN);
}
