import type { InstanceRecord } from '../../store/records.ts';
import type { Turn } from '../actions/action.ts';
import { hear, say } from './conversation.ts';
import { currentInstance, instanceNamed } from './crew.ts';

export function addressed({ run }: Turn, id: string | undefined): Promise<InstanceRecord> {
  return id ? instanceNamed(run, id) : currentInstance(run);
}

/** A replay speaks to the same instance. */
export async function chosen({ run, frame }: Turn, choose: () => InstanceRecord | Promise<InstanceRecord>) {
  return run.services.roster.get(frame.get<string>('instanceId') ?? frame.set('instanceId', (await choose()).id));
}

/** Steps that ask the same instance take turns, or each would get the other's answer too. */
export function ask(
  turn: Turn,
  instance: InstanceRecord,
  text: string | undefined,
  keyword?: string,
  seconds?: number,
) {
  const { lanes, workflow, memory } = turn.run;
  return lanes.run(`ask ${instance.id}`, async () => {
    turn.signal.throwIfAborted();
    if (text !== undefined) await say(turn, instance, text);
    const reply = await hear(turn, instance, keyword, seconds ?? workflow.settings.timeout);
    if (memory.get('addressee') === instance.id) memory.set('addressee', undefined);
    return reply;
  });
}

/** A following stage that has a keyword and no prompt waits for the answer to this. */
export async function tell(turn: Turn, instance: InstanceRecord, text: string | undefined) {
  if (text !== undefined) await say(turn, instance, text);
  turn.run.memory.set('addressee', instance.id);
  return { success: true, instanceId: instance.id };
}
