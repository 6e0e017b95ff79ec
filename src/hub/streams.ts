import * as z from 'zod';
import type { RemoteTerminal } from '../environment/providers/provider.ts';
import type { Uses } from '../hierarchy/services.ts';
import { Failure } from '../platform/failure.ts';
import type { Exchange } from '../protocol/link/exchange.ts';
import { copyAll, splice } from '../protocol/link/splice.ts';
import { commandInEnvironment } from './operations/environments/env-exec.ts';
import { locate } from './operations/environments/locate.ts';
import type { HubParts } from './operations/operation.ts';

// The operator's calls that carry a stream, and so are no operations.

const size = z.object({ columns: z.int().min(1).max(2000), rows: z.int().min(1).max(2000) });
const terminalCall = z.object({ kind: z.enum(['attach', 'shell']), target: z.string(), size });

/** Either the terminal has run here, or the client is to run this command on its own. */
export type TerminalResult = { exitCode: number } | { argv: string[] };

const SHELL = 'cd "$1" && . "$3" && HOME="$2" exec "$(command -v "$SHELL" || command -v bash || echo sh)"';

export async function exec(
  services: Uses<'state' | 'environments' | 'projects' | 'roster'>,
  params: unknown,
  exchange: Exchange,
) {
  const { name, command } = z.object(commandInEnvironment).parse(params);
  const { relay, cwd, variables } = await locate(services, name);
  return splice(exchange, relay.open('run', { argv: command, cwd, variables }, { signal: exchange.signal }));
}

export async function terminal(services: HubParts, params: unknown, exchange: Exchange): Promise<TerminalResult> {
  const { kind, target, size: initial } = terminalCall.parse(params);
  const { roster, environments } = services;
  const unattended = kind === 'attach' ? await services.delegator.attachCommand(target) : undefined;
  const instance = kind === 'attach' && !unattended ? roster.get(target) : undefined;
  const { name, relay, cwd } = await locate(services, instance ? roster.hierarchyOf(instance).environment : target);
  const argv = instance
    ? await relay.call('attachCommand', { instanceId: instance.id })
    : (unattended ?? [
        'sh',
        '-c',
        SHELL,
        'sh',
        cwd,
        relay.home,
        await services.projects.shellProfile(name === target ? undefined : roster.find(target)),
      ]);
  if (environments.capabilities(name).isHost) return { argv };
  const provider = await environments.provider(name);
  if (!provider.openTerminal) throw new Failure('wrong_state', `${name} offers no terminal.`, 'Use `read` and `send`.');

  const remote = await provider.openTerminal(environments.get(name).address, argv, initial);
  return { exitCode: await carry(remote, exchange) };
}

async function carry(remote: RemoteTerminal, exchange: Exchange): Promise<number> {
  exchange.onNote = (note) => {
    const resized = size.safeParse(note);
    if (resized.success) remote.resize(resized.data).catch(() => {});
  };
  exchange.note('open');
  exchange.stream.pipe(remote.input, { end: false });
  try {
    await copyAll(remote.output, exchange.stream);
    return (await remote.exited) ?? 1;
  } finally {
    remote.disconnect();
  }
}
