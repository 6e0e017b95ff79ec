import { Failure, toFailure } from '../../../platform/failure.ts';
import { admitCaller } from './caller-address.ts';
import type { Instance } from './google/instance.ts';
import { pinnedKeys } from './host-keys.ts';
import { pollCloud } from './poll-cloud.ts';
import { powerOn } from './power.ts';
import { transport } from './ssh-access.ts';
import type { Vm } from './vm.ts';

const BOOT_MS = 3 * 60_000;
/** A new firewall rule takes some seconds to work. */
const SHORTEST_SSH_WAIT_MS = 20_000;
export const SET_UP_MS = 35 * 60_000;
const SHOWN_LINES = 20;

// Prints this boot's set-up log as it grows, and ends as the set-up does. See setup-scripts/vm/startup.sh.
const FOLLOW_SET_UP = `
cd /run
for _ in $(seq 900); do [ -s tmux-claude/setup.pid ] && break; sleep 0.2; done
read -r pid <tmux-claude/setup.pid || { echo 'The start-up script has not run.'; exit 1; }
tail -n +1 -f -s 0.2 --pid="$pid" /var/log/tmux-claude-setup.log
exit "$(cat tmux-claude/setup.status || echo 1)"`;

/** Starts the VM if need be, and resolves when its set-up has ended: with the end of the log, if that failed. */
export async function boot(vm: Vm, { trustNewHostKey = false } = {}): Promise<string | undefined> {
  const instance = await powerOn(vm);
  vm.patch({ vertex: instance.access.vertex });
  await admitCaller(vm);
  vm.progress(`Waiting for SSH on ${vm.name}`);
  await pinnedKeys(vm, instance, { anew: trustNewHostKey });
  await awaitSsh(vm, instance);

  const onOutput = (text: string) => {
    for (const [, step = ''] of text.matchAll(/^==> (.*)/gm)) vm.progress(step);
  };
  const { code, stdout } = await transport.run(vm.address, ['sh', '-c', FOLLOW_SET_UP], {
    timeoutMs: SET_UP_MS,
    onOutput,
  });
  return code === 0 ? undefined : lastLines(stdout);
}

export function lastLines(log: string): string {
  return log.trimEnd().split('\n').slice(-SHOWN_LINES).join('\n');
}

async function awaitSsh(vm: Vm, instance: Instance): Promise<void> {
  const { made, phase } = vm.record;
  const attempt = () =>
    transport.run(vm.address, ['true']).catch((error: unknown) => {
      const { code, message, next } = toFailure(error);
      // On a first boot, sshd may be up before the guest agent has made the user.
      if (code === 'missing_credential' && made && phase !== 'ready') throw new Failure('unreachable', message, next);
      if (code === 'missing_credential' && !made) {
        const naming = "Name the key that the team's config lists for you: `tmux-claude vm import -i FILE`.";
        throw new Failure(code, message, naming);
      }
      if (code !== 'unreachable') throw error;
      const ranges = made?.spec.allowSshFrom?.join(', ');
      const advice = instance.access.iap
        ? 'Run `gcloud auth login`, and check that you have roles/iap.tunnelResourceAccessor.'
        : `Its firewall admits ${ranges ?? "only the team's ranges"}. Check that you connect from there.`;
      throw new Failure(code, message, advice);
    });
  await pollCloud(attempt, Math.max(SHORTEST_SSH_WAIT_MS, BOOT_MS - instance.uptime));
}
