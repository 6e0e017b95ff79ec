import { addressValue, holds, parseRange } from './addresses.ts';
import type { Destination } from './network-rules.ts';

/** Whether a list in the form of `NO_PROXY` names the destination. */
export function isExcepted(list: string, destination: Destination): boolean {
  const exceptions = list.toLowerCase().split(/[\s,]+/);
  return exceptions.some((exception) => excepts(exception, destination));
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
