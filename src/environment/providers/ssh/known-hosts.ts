import { createHmac } from 'node:crypto';
import { errnoOf, Failure } from '../../../platform/failure.ts';
import { readIfPresent } from '../../../platform/files/private-file.ts';
import { changedKey, describeKey, type HostKeyRule, type PublicKey } from './host-key.ts';
import { matchesPatterns } from './patterns.ts';

export interface KnownKey {
  key: PublicKey;
  isRevoked: boolean;
  line: number;
}

/** What decides about a host that the user's known_hosts files do not vouch for. */
export interface Trust {
  /** In known_hosts form: the keys that the operator confirmed when the environment was added. */
  confirmed: string;
  /** Sees each key that is not refused outright, and throws unless it is to be trusted. */
  admit(name: string, key: PublicKey, isKnown: boolean): void;
}

/** A host as known_hosts names it. */
export function knownName(host: string, port: number): string {
  return port === 22 ? host : `[${host}]:${port}`;
}

/** The entries for a name. A revoked key is revoked for every name, and certificate authorities are passed over. */
export function lookUp(text: string, name: string): KnownKey[] {
  return text.split('\n').flatMap((content, index) => {
    const words = content.trim().split(/\s+/);
    const marker = words[0]?.startsWith('@') ? words.shift() : undefined;
    const [hosts = '', type, blob] = words;
    const isRevoked = marker === '@revoked';
    if (hosts.startsWith('#') || !type || !blob || !(isRevoked || (!marker && names(hosts, name)))) return [];
    return { key: `${type} ${blob}`, isRevoked, line: index + 1 };
  });
}

export function knownHostsRule(name: string, files: string[], trust: Trust): HostKeyRule {
  const entries = files.flatMap((file) => lookUp(read(file), name).map((entry) => ({ ...entry, file })));
  const listed = entries.filter(({ isRevoked }) => !isRevoked);
  const expected = [...listed, ...lookUp(trust.confirmed, name)].map(({ key }) => key);
  return {
    expected,
    verify(key) {
      const revoked = entries.find((entry) => entry.isRevoked && entry.key === key);
      if (revoked) {
        const cause = `${name} shows ${describeKey(key)}, which is revoked in ${revoked.file}:${revoked.line}.`;
        throw new Failure('host_key_refused', cause, 'The machine needs a new host key.');
      }
      if (expected.length === 0 || expected.includes(key)) return trust.admit(name, key, expected.length > 0);
      const [old] = listed;
      const forget = old ? `run \`ssh-keygen -R '${name}' -f ${old.file}\`, then ` : '';
      throw changedKey(
        name,
        key,
        old ? `in ${old.file}:${old.line}` : 'confirmed when it was added',
        `If its owner confirms the new key, ${forget}connect once with \`ssh\` to put it in known_hosts.`,
      );
    },
  };
}

export function unknownKey(name: string, key: PublicKey, next: string): Failure {
  return new Failure('host_key_unknown', `The host ${name} is not known. It shows ${describeKey(key)}.`, next);
}

function names(hosts: string, name: string): boolean {
  const [, salt, hash] = /^\|1\|([^|]+)\|([^|]+)$/.exec(hosts) ?? [];
  if (!salt) return matchesPatterns(hosts.toLowerCase().split(','), name.toLowerCase());
  return createHmac('sha1', Buffer.from(salt, 'base64')).update(name.toLowerCase()).digest('base64') === hash;
}

function read(file: string): string {
  try {
    return readIfPresent(file) ?? '';
  } catch (error) {
    // Going on without it could let a revoked key pass.
    throw new Failure('invalid_settings', `${file} cannot be read (${errnoOf(error)}).`, 'Make it a readable file.');
  }
}
