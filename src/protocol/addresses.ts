import { isIP } from 'node:net';
import { Address6 } from 'ip-address';

/** IPv4 lies at ::ffff:0:0/96, so both ways to write one address have one value. */
export interface Range {
  first: bigint;
  last: bigint;
}

export type AddressKind = 'public' | 'loopback' | 'private' | 'link-local' | 'reserved';

const IPV4_BASE = 0xffffn << 32n;

export function addressValue(address: string): bigint | undefined {
  return isIP(address) ? parseRange(address)?.first : undefined;
}

/** An address, or `address/bits`. A zone, as in fe80::1%eth0, is refused. */
export function parseRange(text: string): Range | undefined {
  const [, address = '', given] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const isV4 = isIP(address) === 4;
  const bits = given === undefined ? 128 : Number(given) + (isV4 ? 96 : 0);
  if (!isIP(address) || bits > 128) return undefined;
  const subnet = new Address6(`${isV4 ? '::ffff:' : ''}${address}/${bits}`);
  return { first: subnet.startAddress().bigInt(), last: subnet.endAddress().bigInt() };
}

export function holds({ first, last }: Range, value: bigint): boolean {
  return first <= value && value <= last;
}

const ranges = (...texts: string[]) => texts.flatMap((text) => parseRange(text) ?? []);

/** The first that holds an address names it. */
const KINDS: [AddressKind, Range[]][] = [
  ['loopback', ranges('127.0.0.0/8', '::1')],
  ['link-local', ranges('169.254.0.0/16', 'fe80::/10')],
  // The single address is Azure's host agent.
  ['private', ranges('10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', '168.63.129.16', 'fc00::/7')],
  ['reserved', ranges('0.0.0.0/8', '192.0.0.0/24', '192.88.99.0/24', '198.18.0.0/15', '224.0.0.0/3')],
  ['reserved', ranges('192.0.2.0/24', '198.51.100.0/24', '203.0.113.0/24', '2001:db8::/32', '3fff::/20')],
  // Teredo and 6to4 wrap an IPv4 address of any kind.
  ['reserved', ranges('2001::/23', '2002::/16')],
  ['public', ranges('0.0.0.0/0', '2000::/3')],
];
const NAT64 = ranges('64:ff9b::/96');

export function kindOf(value: bigint): AddressKind {
  const meant = NAT64.some((range) => holds(range, value)) ? IPV4_BASE + (value & 0xffffffffn) : value;
  return KINDS.find(([, list]) => list.some((range) => holds(range, meant)))?.[0] ?? 'reserved';
}
