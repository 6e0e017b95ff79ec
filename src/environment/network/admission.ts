import { isIP } from 'node:net';
import { addressValue, holds, kindOf } from '../../protocol/addresses.ts';
import { type Destination, isThisMachine, type Rule, showDestination } from '../../protocol/network-rules.ts';

export interface Admission {
  rules: Rule[];
  /** The model's API. The operator named it, so it may be at any address. */
  models: Destination[];
  /** This machine's own addresses, which count as private whatever they are. */
  own: string[];
}

export interface Refusal {
  reason: 'unlisted' | 'address';
  /** The rest of a sentence that starts with the destination. */
  why: string;
  /** The entry that would admit it. */
  entry: string;
}

const WEB_PORTS = [80, 443];

/** Before any lookup, since a lookup carries the name out. */
export function refusalByName({ rules, models }: Admission, destination: Destination): Refusal | undefined {
  const { host, port } = destination;
  const names = (rule: Rule) =>
    'range' in rule ? coversAddress(rule, host) : 'suffix' in rule ? host.endsWith(rule.suffix) : isNamed(rule, host);
  if (isModel(models, destination) || rules.some((rule) => coversPort(rule, port) && names(rule))) return undefined;
  return { reason: 'unlisted', why: 'is not on the allowlist', entry: entryFor(destination) };
}

/** After it. One bad address refuses them all, since a proxy further on might pick that one. */
export function refusalByAddress(
  admission: Admission,
  destination: Destination,
  addresses: string[],
): Refusal | undefined {
  const { rules, models, own } = admission;
  const { port } = destination;
  if (isModel(models, destination)) return undefined;
  for (const address of addresses) {
    const value = addressValue(address);
    const found = value === undefined ? 'reserved' : kindOf(value);
    const kind = found === 'public' && own.some((each) => addressValue(each) === value) ? 'private' : found;
    const lists = (rule: Rule) => coversAddress(rule, address) || (isThisMachine(address) && isNamed(rule, address));
    if (kind === 'public' || rules.some((rule) => coversPort(rule, port) && lists(rule))) continue;
    return { reason: 'address', why: `is at the ${kind} address ${address}`, entry: entryFor({ host: address, port }) };
  }
  return undefined;
}

function isModel(models: Destination[], { host, port }: Destination): boolean {
  return models.some((model) => model.host === host && model.port === port);
}

function isNamed(rule: Rule, host: string): boolean {
  return 'name' in rule && rule.name === (isThisMachine(host) ? 'localhost' : host);
}

function coversPort(rule: Rule, port: number): boolean {
  return rule.port === undefined ? WEB_PORTS.includes(port) : rule.port === port;
}

/** A range that merely takes in addresses of another kind, as 0.0.0.0/0 does, does not list them. */
function coversAddress(rule: Rule, address: string): boolean {
  const value = addressValue(address);
  if (!('range' in rule) || value === undefined || !holds(rule.range, value)) return false;
  const kind = kindOf(value);
  return kind === 'public' || (kindOf(rule.range.first) === kind && kindOf(rule.range.last) === kind);
}

function entryFor(destination: Destination): string {
  const { host, port } = destination;
  if (isThisMachine(host)) return `localhost:${port}`;
  return WEB_PORTS.includes(port) && !isIP(host) && host.includes('.') ? host : showDestination(destination);
}
