import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Command } from 'commander';
import { Failure } from '../../../platform/failure.ts';
import type { ResultOf, Session } from '../../client/session.ts';
import { dataCommand, plainCommand } from '../arguments.ts';
import { print, printJson, printNotices, sanitize } from '../output.ts';
import { FORCE_HELP, printTerminated } from './lifecycle.ts';
import { confirm, type VmCall, vmCall } from './vm-call.ts';
import { addVmCreate } from './vm-create.ts';
import { addVmImage } from './vm-image.ts';
import { addVmList } from './vm-list.ts';
import { addVmTeam } from './vm-team.ts';

const EXIT_CODES = '\nExit codes: 0 done, 1 a general error, 2 bad arguments, 3 the operation on the VM failed.';

export function addVm(program: Command, session: Session): void {
  const examples = ['vm create dev', 'up --env dev "task"', 'vm stop dev', 'vm start dev'];
  const vm = plainCommand(program, 'vm', 'manage Google Cloud VMs', ...examples).addHelpText('after', EXIT_CODES);
  for (const add of [addVmCreate, addVmList, addPower, addSsh, addVmImage, addRemoval, addVmTeam]) {
    add(vm, vmCall(session));
  }
}

function addPower(vm: Command, call: VmCall): void {
  dataCommand(vm, 'start <name>', 'start a VM and bring its instances back', 'vm start dev')
    .option('--trust-new-host-key', 'pin the SSH host keys that it has at this boot')
    .action(async (identifier, { json, trustNewHostKey }) => {
      (json ? printJson : printStarted)(await call('vm_start', { identifier, trustNewHostKey }, 'Starting'));
    });

  dataCommand(vm, 'stop <name>', 'save the work on a VM and stop it; its disk is kept', 'vm stop dev').action(
    async (identifier, { json }) => {
      const result = await call('vm_stop', { identifier }, 'Stopping');
      if (json) return printJson(result);
      printNotices(result.notices);
      print(result.message);
    },
  );
}

function printStarted({ instance, restarted, notices }: ResultOf<'vm_start'>): void {
  printNotices(notices);
  const back = restarted.length > 0 ? ` Back: ${restarted.join(', ')}.` : '';
  print(sanitize(`${instance.name} is running at ${instance.publicIp ?? instance.privateIp}.${back}`));
}

function addSsh(vm: Command, call: VmCall): void {
  const examples = ['vm ssh dev', 'vm ssh dev -- df -h', 'vm ssh dev -- -N -L 3000:localhost:3000'];
  dataCommand(vm, 'ssh <name> [arguments...]', 'open a shell on a VM, or run a command, with OpenSSH', ...examples)
    .option('--print', 'print the command, and do not run it')
    .option('-i, --identity <file>', "a private key, in place of the VM's own")
    .action(async (identifier, more, flags) => {
      const result = await call('vm_ssh', { identifier, keyPath: flags.identity }, 'Connecting');
      if (flags.json) return printJson(result);
      if (flags.print) return print(result.sshCommand);
      const [code] = await once(spawn('ssh', [...result.argv.slice(1), ...more], { stdio: 'inherit' }), 'exit').catch(
        () => {
          const next = `Install OpenSSH, or run \`tmux-claude env shell ${identifier}\`.`;
          throw new Failure('missing_tool', 'This machine has no ssh on its PATH.', next);
        },
      );
      process.exitCode = code ?? 1;
    });
}

function addRemoval(vm: Command, call: VmCall): void {
  const examples = ['vm terminate dev', 'vm terminate dev --yes'];
  dataCommand(vm, 'terminate <name>', 'save the work on a VM, then delete it with its disk', ...examples)
    .option('-y, --yes', 'do not ask')
    .option('--force', FORCE_HELP)
    .action(async (identifier, { yes, force, json }) => {
      if (!yes) {
        // Unlike a status, the list also has a VM that can no longer be looked up.
        const listed = (await call('vm_list', { name: identifier })).instances.find(({ name }) => name === identifier);
        const { name, imported } = listed ?? (await call('vm_status', { identifier })).status;
        await confirm(
          imported ? `End the hierarchies on ${name} and forget it?` : `Delete ${name} and its disk for good?`,
        );
      }
      const result = await call('vm_terminate', { identifier, confirm: true, force }, 'Terminating');
      if (json) return printJson(result);
      printTerminated(result);
      print(`${result.message} ${result.warning}`);
    });

  dataCommand(vm, 'unlock <name>', 'remove the lock that an interrupted Pulumi run left', 'vm unlock dev')
    .option('--force', 'vouch that a holder on another machine has ended')
    .action(async (identifier, { force, json }) => {
      const result = await call('vm_unlock', { identifier, force }, 'Unlocking');
      if (json) printJson(result);
      else print(sanitize(result.message));
    });
}
