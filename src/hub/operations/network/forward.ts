import * as z from 'zod';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import type { ForwardRecord } from '../../../state/store/records.ts';
import { operation } from '../operation.ts';
import { findTarget, target } from './target.ts';

const port = z.int().min(1).max(65_535);
const forwarded = z.object({ environment: z.string(), port: z.number(), localPort: z.number(), url: z.string() });

function describe({ environment, port, localPort }: ForwardRecord): z.input<typeof forwarded> {
  return { environment, port, localPort, url: `http://localhost:${localPort}` };
}

export const forward = operation({
  title: 'Forward a port',
  description:
    "Bring a TCP port of an environment, such as a dev server's, to localhost. It lasts until `forward_stop`, or " +
    'until the hierarchy or environment that was named is removed. Nothing has to listen there yet.',
  group: 'env',
  effect: 'changes',
  idempotent: true,
  input: z.strictObject({
    name: target,
    port: port.describe('In the environment'),
    localPort: port.optional().describe('On this machine. Default: the same number if it is free, else any'),
  }),
  output: forwarded.extend({ notices: fields.notices }),
  async run({ name, port, localPort }, context) {
    const place = findTarget(context, name);
    const { isHost } = context.environments.capabilities(place.environment);
    if (isHost && (localPort ?? port) === port) {
      const notices = [`${place.environment} is this machine, so there is nothing to forward.`];
      return { ...describe({ ...place, port, localPort: port }), notices };
    }
    const record = await context.forwards.open({ ...place, port, localPort });
    const isMoved = localPort === undefined && record.localPort !== port;
    const notices = isMoved ? [`Port ${port} is at ${record.localPort} on this machine.`] : [];
    return { ...describe(record), notices };
  },
});

export const forwardList = operation({
  title: 'List forwarded ports',
  description: 'List the ports that are forwarded to localhost.',
  group: 'env',
  effect: 'reads',
  input: z.strictObject({ name: target.optional() }),
  output: z.object({ forwards: z.array(forwarded) }),
  async run({ name }, context) {
    const wanted = name && findTarget(context, name).environment;
    const records = context.state.all('forwards').filter(({ environment }) => !wanted || environment === wanted);
    return { forwards: records.map(describe) };
  },
});

export const forwardStop = operation({
  title: 'Stop forwarding',
  description: 'Stop forwarding a port to localhost, and end its connections.',
  group: 'env',
  effect: 'changes',
  input: z.strictObject({ name: target, port: port.optional().describe('In the environment. Default: all') }),
  output: z.object({ stopped: z.array(forwarded) }),
  async run({ name, port }, context) {
    const { environment } = findTarget(context, name);
    const records = context.state
      .all('forwards')
      .filter((record) => record.environment === environment && (port ?? record.port) === record.port);
    if (port !== undefined && records.length === 0) {
      throw new Failure('not_found', `Port ${port} of ${environment} is not forwarded.`, 'See `tmux-claude forward`.');
    }
    for (const record of records) await context.forwards.close(record);
    return { stopped: records.map(describe) };
  },
});
