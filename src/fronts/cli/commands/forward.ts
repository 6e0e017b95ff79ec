import type { Command } from 'commander';
import { Failure } from '../../../platform/failure.ts';
import type { Session } from '../../client/session.ts';
import { dataCommand, parseCount } from '../arguments.ts';
import { plural, print, printJson, printNotices, printTable } from '../output.ts';

export function addForward(program: Command, session: Session): void {
  const examples = ['forward exec_1 3000', 'forward exec_1 5432 --local-port 15432', 'forward exec_1 3000 --stop'];
  dataCommand(program, 'forward', 'bring a port in an environment to localhost; with no port, list them', ...examples)
    .argument('[id]', 'an instance or an environment')
    .argument('[port]', 'the port in the environment', parseCount)
    .option('--local-port <port>', 'the port on this machine (default: the same if it is free)', parseCount)
    .option('--stop', 'stop forwarding the port, or all ports')
    .action(async (name, port, { localPort, stop, json }) => {
      if (localPort !== undefined && (stop || port === undefined)) {
        const next = 'Run `tmux-claude forward ID PORT --local-port N`.';
        throw new Failure('invalid_argument', '--local-port is for opening a port.', next);
      }
      if (stop) return stopForwarding(session, name, port, json);
      if (name === undefined || port === undefined) return list(session, name, json);
      const result = await session.call('forward', { name, port, localPort });
      if (json) return printJson(result);
      printNotices(result.notices);
      print(`Port ${port} of ${result.environment} is at ${result.url}`);
    });
}

async function stopForwarding(session: Session, name: string | undefined, port: number | undefined, json = false) {
  if (name === undefined) {
    throw new Failure('invalid_argument', '--stop needs an id.', 'Run `tmux-claude forward ID [PORT] --stop`.');
  }
  const result = await session.call('forward_stop', { name, port });
  if (json) printJson(result);
  else print(`Stopped forwarding ${plural(result.stopped.length, 'port')}.`);
}

async function list(session: Session, name: string | undefined, json = false): Promise<void> {
  const { forwards } = await session.call('forward_list', { name });
  if (json) return printJson(forwards);
  if (forwards.length === 0) return print('No port is forwarded. `tmux-claude forward ID PORT` forwards one.');
  printTable(
    ['ENVIRONMENT', 'PORT', 'AT'],
    forwards.map(({ environment, port, url }) => [environment, String(port), url]),
  );
}
