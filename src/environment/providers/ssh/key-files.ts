import { readFileSync } from 'node:fs';
import ssh2, { type ParsedKey } from 'ssh2';
import { digestOf } from '../../../platform/digest.ts';
import { errnoOf } from '../../../platform/failure.ts';

export interface KeyFile {
  path: string;
  publicKey?: ParsedKey;
  privateKey?: ParsedKey;
  /** Set while a passphrase is all that is missing. */
  lockedText?: string;
  /** Why it cannot be used, as the rest of a sentence. */
  problem?: string;
}

const OPENSSH_MAGIC = 'openssh-key-v1\0';

// Only in this process's memory, by the digest of the file's text.
const unlocked = new Map<string, ParsedKey>();
const wanted = new Map<string, string>();

/** Undefined if there is no such file. A public key's file is good too: it picks that key from an agent. */
export function readKeyFile(path: string): KeyFile | undefined {
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    return errnoOf(error) === 'ENOENT' ? undefined : { path, problem: `cannot be read (${errnoOf(error)})` };
  }
  const key = unlocked.get(digestOf(text)) ?? parse(text);
  if (!(key instanceof Error)) {
    if (key.isPrivateKey()) return { path, publicKey: key, privateKey: key };
    return { path, publicKey: key, problem: 'is a public key, and no agent holds its private half' };
  }
  const publicKey = embeddedPublicKey(text) ?? publicKeyBeside(path);
  if (/no passphrase given/.test(key.message)) return { path, publicKey, lockedText: text };
  return { path, publicKey, problem: 'is not an Ed25519, ECDSA or RSA private key in OpenSSH or PEM form' };
}

/** Notes that a connection failed for want of this key, so that `unlock` tries it. */
export function wantUnlocked({ path, lockedText }: KeyFile): void {
  if (lockedText) wanted.set(path, lockedText);
}

/** Returns the paths of the wanted keys that this passphrase opens. The passphrase is not kept. */
export function unlock(passphrase: string): string[] {
  return [...wanted].flatMap(([path, text]) => {
    const key = parse(text, passphrase);
    if (key instanceof Error) return [];
    unlocked.set(digestOf(text), key);
    wanted.delete(path);
    return path;
  });
}

function parse(data: string | Buffer, passphrase?: string): ParsedKey | Error {
  try {
    return [ssh2.utils.parseKey(data, passphrase)].flat()[0] ?? new Error('no key');
  } catch (error) {
    return new Error(String(error));
  }
}

/** OpenSSH's own format leaves the public half in the clear, after three strings and a count. */
function embeddedPublicKey(text: string): ParsedKey | undefined {
  const bytes = Buffer.from(text.replace(/-----.*?-----/g, ''), 'base64');
  if (bytes.toString('latin1', 0, OPENSSH_MAGIC.length) !== OPENSSH_MAGIC) return undefined;
  const after = (start: number) => (start + 4 <= bytes.length ? start + 4 + bytes.readUInt32BE(start) : bytes.length);
  const start = after(after(after(OPENSSH_MAGIC.length))) + 4;
  const key = parse(bytes.subarray(start + 4, after(start)));
  return key instanceof Error ? undefined : key;
}

function publicKeyBeside(path: string): ParsedKey | undefined {
  return path.endsWith('.pub') ? undefined : readKeyFile(`${path}.pub`)?.publicKey;
}
