import { addressValue, holds, kindOf, parseRange } from '../contract/addresses.ts';
import { Failure } from '../contract/failure.ts';
import type { Destination } from '../contract/network-rules.ts';

/** The proxy that the host itself goes through. A URL may hold a password. */
export interface HostProxy {
  https?: string;
  http?: string;
  except?: string;
}

export function readHostProxy(variables: Record<string, string>): HostProxy {
  const read = (name: string) => variables[name.toLowerCase()] || variables[name] || undefined;
  const readUrl = (name: string) => {
    const value = read(name);
    const url = value && URL.parse(value.includes('://') ? value : `http://${value}`);
    if (!value || (url && /^https?:$/.test(url.protocol))) return url ? url.href : undefined;
    throw new Failure('invalid_settings', `${name} is not an http:// or https:// URL.`, 'Correct or unset it.');
  };
  return { https: readUrl('HTTPS_PROXY'), http: readUrl('HTTP_PROXY'), except: read('NO_PROXY') };
}

/** Undefined where the host goes by itself. */
export function proxyFor(proxy: HostProxy, scheme: 'http' | 'https', destination: Destination): URL | undefined {
  const { host } = destination;
  const value = addressValue(host);
  const isLoopback = /(^|\.)localhost$/.test(host) || (value !== undefined && kindOf(value) === 'loopback');
  const exceptions = (proxy.except ?? '').toLowerCase().split(/[\s,]+/);
  const url = proxy[scheme];
  return url && !isLoopback && !exceptions.some((each) => excepts(each, destination)) ? new URL(url) : undefined;
}

export function proxyAuthorization({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  // Byte by byte, and a "%" that starts no escape stands for itself.
  const pair = `${username}:${password}`.replace(/%([\da-f]{2})/gi, (_all, hex) =>
    String.fromCharCode(Number(`0x${hex}`)),
  );
  return { 'proxy-authorization': `Basic ${Buffer.from(pair, 'latin1').toString('base64')}` };
}

function excepts(exception: string, { host, port }: Destination): boolean {
  if (exception === '*') return true;
  const [, name = exception, onlyPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(exception) ?? [];
  if (onlyPort && Number(onlyPort) !== port) return false;
  const range = parseRange(name.replace(/[[\]]/g, ''));
  const value = addressValue(host);
  if (range || value !== undefined) return range !== undefined && value !== undefined && holds(range, value);
  const domain = name.replace(/^\*?\./, '');
  return domain !== '' && (host === domain || host.endsWith(`.${domain}`));
}
