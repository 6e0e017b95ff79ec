import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../../platform/failure.ts';
import type { Address } from '../provider.ts';
import { latestVariables, recentAgents } from './clients.ts';
import { HostConfig } from './config.ts';
import { type Destination, parseDestination } from './destination.ts';
import { knownHostsRule, knownName, type Trust, unknownKey } from './known-hosts.ts';
import type { SshTarget } from './target.ts';

const MAX_JUMPS = 8;
const DEFAULT_KEYS = ['id_ed25519', 'id_ecdsa', 'id_rsa'];
const KEPT_VARIABLES = ['HOME', 'PATH', 'USER', 'SSH_AUTH_SOCK'];

/** The part of a client's variables that an address keeps, so that a hub can connect with no client there. */
export function keptVariables(variables: Record<string, string>): Address {
  return Object.fromEntries(Object.entries(variables).filter(([name]) => KEPT_VARIABLES.includes(name)));
}

/** Where `ssh` would go. The address has `destination`, `keptVariables`, and perhaps `identity` and `hostKeys`. */
export async function resolveTarget(address: Address, admit: Trust['admit'] = admitKnown): Promise<SshTarget> {
  const { destination = '', identity, hostKeys = '' } = address;
  const variables = { ...latestVariables(), ...keptVariables(address) };
  const agents = [...recentAgents(), variables.SSH_AUTH_SOCK ?? ''].filter((socket) => existsSync(socket));
  if (agents[0]) variables.SSH_AUTH_SOCK = agents[0];

  /** `earlier` are the hops before this one in a ProxyJump list. They take the place of its own proxy. */
  async function hop(to: Destination, earlier: string[], depth: number): Promise<SshTarget> {
    if (depth > MAX_JUMPS) {
      const cause = `The ProxyJump settings for ${destination} lead in a circle, through ${to.host}.`;
      throw new Failure('invalid_settings', cause, 'Give the jump host `ProxyJump none` in ~/.ssh/config.');
    }
    const config = await HostConfig.load(to, variables);
    const { host, port, user } = config;
    const name = config.word('hostkeyalias') ?? knownName(host, port);
    const target: SshTarget = {
      host,
      port,
      user,
      variables,
      keyFiles: keyFilesOf(config, depth === 0 ? identity : undefined),
      keyFilesOnly: /^(yes|true)$/i.test(config.word('identitiesonly') ?? ''),
      agents: agentsOf(config, agents),
      hostKey: knownHostsRule(name, knownHostsFilesOf(config), { confirmed: hostKeys, admit }),
      connectSeconds: config.number('connecttimeout') || undefined,
      keepAlive: { seconds: config.number('serveraliveinterval'), misses: config.number('serveralivecountmax') },
    };
    const through = async (hops: string[]) => ({
      ...target,
      jump: await hop(parseDestination(hops.at(-1) ?? ''), hops.slice(0, -1), depth + 1),
    });
    if (earlier.length > 0) return through(earlier);
    const proxy = config.first('proxyjump', 'proxycommand');
    const [value = 'none'] = proxy?.words ?? [];
    if (!proxy || value.toLowerCase() === 'none') return target;
    const expanded = config.expand(value, proxy.place);
    if (proxy.keyword === 'proxyjump') return through(expanded.split(','));
    return { ...target, proxyCommand: [variables.SHELL || '/bin/sh', '-c', `exec ${expanded}`] };
  }
  return hop(parseDestination(destination), [], 0);
}

const admitKnown: Trust['admit'] = (name, key, isKnown) => {
  if (!isKnown) throw unknownKey(name, key, 'Connect to it once with `ssh`, which puts the key in known_hosts.');
};

function keyFilesOf(config: HostConfig, identity: string | undefined): string[] {
  const lines = config.all('identityfile');
  if (!identity && lines.length === 0) return DEFAULT_KEYS.map((name) => join(config.home, '.ssh', name));
  const named = lines.flatMap(({ words: [word = 'none'], place }) => (word === 'none' ? [] : config.path(word, place)));
  return identity ? [identity, ...named] : named;
}

function agentsOf(config: HostConfig, usual: string[]): string[] {
  const line = config.first('identityagent');
  const [word = ''] = line?.words ?? [];
  if (!line || /^\$?SSH_AUTH_SOCK$/.test(word)) return usual;
  return word === 'none' ? [] : [config.path(word, line.place)];
}

function knownHostsFilesOf(config: HostConfig): string[] {
  const files = (keyword: string, usual: string) => {
    const { words, place } = config.first(keyword) ?? { words: [usual, `${usual}2`], place: '' };
    return words.flatMap((word) => (word === 'none' ? [] : config.path(word, place)));
  };
  return [
    ...files('userknownhostsfile', '~/.ssh/known_hosts'),
    ...files('globalknownhostsfile', '/etc/ssh/ssh_known_hosts'),
  ];
}
