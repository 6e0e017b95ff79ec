import { isIPv4 } from 'node:net';
import { Failure, toFailure } from '../../../platform/failure.ts';
import { fetchText } from '../../../platform/http.ts';
import type { Vm } from './vm.ts';

/** It has no IPv6 address, so it sees the one that the VM's firewall will. */
export const ADDRESS_URL = 'https://api.ipify.org';

const ANSWER_MS = 5000;

/** This machine as the internet sees it, as a range of one. */
export async function callerRange(url: string): Promise<string> {
  const unknown = (cause: string) =>
    new Failure(
      'unreachable',
      `Your own address could not be looked up. ${cause}`,
      'Pass --allow-ssh-from CIDR or --iap, or set TMUX_CLAUDE_ADDRESS_URL.',
    );
  const { ok, text } = await fetchText(url, {}, ANSWER_MS).catch((error: unknown) => {
    throw unknown(toFailure(error).message);
  });
  if (ok && isIPv4(text.trim())) return `${text.trim()}/32`;
  throw unknown(`${url} did not answer with an IPv4 address.`);
}

/** Moves the firewall's opening to where the caller is now. If that cannot be learnt, the old one may still do. */
export async function admitCaller(vm: Vm): Promise<void> {
  const { made } = vm.record;
  const range = made?.addressUrl && (await callerRange(made.addressUrl).catch(() => undefined));
  if (!made || !range || made.spec.allowSshFrom?.includes(range)) return;
  vm.progress(`Your address is now ${range}`);
  const spec = { ...made.spec, allowSshFrom: [range] };
  await vm.pulumi(made.stack, { verb: 'up', spec: { vm: spec }, targets: ['**:Firewall::**'] });
  vm.patch({ made: { ...made, spec } });
}
