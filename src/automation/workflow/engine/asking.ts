import { toFailure } from '../../../platform/failure.ts';
import type { InstanceRecord } from '../../../state/store/records.ts';
import type { StepContext } from '../actions/action.ts';
import { awaitReply, sendPrompt } from './conversation.ts';
import { currentInstance, instanceNamed } from './instances.ts';
import { StepFailure } from './step-endings.ts';

interface Question {
  keyword?: string;
  seconds: number;
}

export function targetInstance({ run }: StepContext, id: string | undefined): Promise<InstanceRecord> {
  return id ? instanceNamed(run, id) : currentInstance(run);
}

/** A replay speaks to the same instance. */
export async function chooseOnce({ run, frame }: StepContext, choose: () => InstanceRecord | Promise<InstanceRecord>) {
  return run.services.roster.get(frame.get<string>('instanceId') ?? frame.set('instanceId', (await choose()).id));
}

/** Steps that ask the same instance take turns, or each would get the other's answer too. */
export function ask(
  ctx: StepContext,
  instance: InstanceRecord,
  text: string | undefined,
  keyword?: string,
  seconds?: number,
) {
  const { mutex, workflow, memory } = ctx.run;
  return mutex.run(`ask ${instance.id}`, async () => {
    ctx.signal.throwIfAborted();
    const question: Question = { keyword, seconds: seconds ?? workflow.settings.timeout };
    if (!ctx.frame.get('question')) await awaitOpenQuestion(ctx, instance);
    ctx.frame.set('question', question);
    if (text !== undefined) await sendPrompt(ctx, instance, text);
    const reply = await awaitReply(ctx, instance, keyword, question.seconds).catch((error) => {
      if (error instanceof StepFailure || toFailure(error).code === 'timeout') ctx.frame.set('question', undefined);
      throw error;
    });
    if (memory.get('addressee') === instance.id) memory.set('addressee', undefined);
    return reply;
  });
}

/** After a crash, steps may come to the instance in another order. The one that had asked gets its answer first. */
async function awaitOpenQuestion(ctx: StepContext, instance: InstanceRecord): Promise<void> {
  const { memory } = ctx.run;
  for (const frame of [memory.child('visit'), memory.child('background')].flatMap((top) => top.all())) {
    const question = frame.get<Question>('question');
    if (!question || frame.get('instanceId') !== instance.id || !frame.get('messageId') || frame.get('failure'))
      continue;
    await awaitReply({ ...ctx, frame }, instance, question.keyword, question.seconds).catch((error) => {
      if (toFailure(error).code !== 'timeout') throw error;
    });
  }
}

/** A following stage that has a keyword and no prompt waits for the answer to this. */
export async function sendWithoutWaiting(ctx: StepContext, instance: InstanceRecord, text: string | undefined) {
  if (text !== undefined) await sendPrompt(ctx, instance, text);
  ctx.run.memory.set('addressee', instance.id);
  return { success: true, instanceId: instance.id };
}
