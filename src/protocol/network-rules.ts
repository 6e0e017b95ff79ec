import { isIP } from 'node:net';
import { addressValue, kindOf, parseRange, type Range } from './addresses.ts';
import { networkPresets } from './network-presets.ts';

/** `host` is a name in lower-case ASCII, or an address without brackets. */
export interface Destination {
  host: string;
  port: number;
}

/** An entry of an allowlist. `text` is its one spelling. Without a port it is good for 80 and 443. */
export type Rule = { text: string; port?: number } & ({ name: string } | { suffix: string } | { range: Range });

const NAME = /^(?=.{1,253}$)[a-z0-9_][\w-]{0,62}(\.[a-z0-9_][\w-]{0,62})*$/;
const THIS_MACHINE = ['localhost', '127.0.0.1', '::1'];

/** One spelling for each host: `0x7f.1` is 127.0.0.1, and `Bücher.example.` is xn--bcher-kva.example. */
export function parseHost(text: string): string | undefined {
  if (!/^(\[[\da-f:.]+\]|[^\s\p{Cc}/\\?#@:%[\]]+)$/iu.test(text)) return undefined;
  const host = URL.parse(`http://${text}`)?.hostname.replace(/^\[|[\].]$/g, '') ?? '';
  return isIP(host) || NAME.test(host) ? host : undefined;
}

/** `host:port` */
export function parseDestination(text: string): Destination | undefined {
  const { rest, port } = splitPort(text);
  const host = parseHost(rest);
  return host && port ? { host, port } : undefined;
}

export function destinationOf(url: URL): Destination | undefined {
  return parseDestination(`${url.hostname}:${url.port || (url.protocol === 'https:' ? 443 : 80)}`);
}

export function showDestination({ host, port }: Destination): string {
  return `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
}

/** The rule, or what is wrong as the rest of a sentence. */
export function parseRule(entry: string): Rule | string {
  if (entry.includes('://')) return 'takes a host such as example.com, not a URL';
  const { rest, port } = isIP(entry.replace(/\/\d+$/, '')) === 6 ? { rest: `[${entry}]` } : splitPort(entry);
  if (port === 0) return 'takes a port from 1 to 65535';
  const spelled = (host: string) => (port ? `${host}:${port}` : host);
  const malformed = 'must be a domain, *.domain, an address, a range or a preset, with an optional :port';

  if (rest.startsWith('*.')) {
    const parent = parseHost(rest.slice(2));
    if (!parent || isIP(parent)) return malformed;
    if (!parent.includes('.')) return 'would admit a whole top-level domain';
    return { text: spelled(`*.${parent}`), port, suffix: `.${parent}` };
  }
  const bare = rest.replace(/^\[(.*)\]$/, '$1').toLowerCase();
  const range = parseRange(bare);
  const host = range ? bare : parseHost(rest);
  // 010.0.0.1 is 8.0.0.1 to a URL parser, which is hardly what was meant.
  if (!host || (!range && isIP(host))) return malformed;
  if (!port && (host === 'localhost' || (range && kindOf(range.first) === 'loopback'))) {
    return 'is this machine, and so needs a port, as in localhost:4873';
  }
  if (THIS_MACHINE.includes(host)) return { text: spelled('localhost'), port, name: 'localhost' };
  if (range) return { text: spelled(host.includes(':') ? `[${host}]` : host), port, range };
  if (!port && !host.includes('.')) {
    return `is no preset (${[...networkPresets.keys()].join(', ')}); a host without a dot needs a port`;
  }
  return { text: spelled(host), port, name: host };
}

export function rulesOf(entries: string[]): Rule[] {
  return entries
    .flatMap((entry) => networkPresets.get(entry) ?? entry)
    .map(parseRule)
    .filter((rule) => typeof rule !== 'string');
}

/** Whether the host is one of the usual ways to say "localhost". */
export function isThisMachine(host: string): boolean {
  return host === 'localhost' || THIS_MACHINE.some((each) => isIP(host) && addressValue(each) === addressValue(host));
}

/** Port 0 stands for one that is out of range. */
function splitPort(text: string): { rest: string; port?: number } {
  const [, rest = text, digits] = /^(.*):(\d+)$/s.exec(text) ?? [];
  if (digits === undefined) return { rest };
  return { rest, port: Number(digits) <= 65_535 ? Number(digits) : 0 };
}
