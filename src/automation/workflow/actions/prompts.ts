import * as z from 'zod';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { ask, chooseOnce, sendWithoutWaiting, targetInstance } from '../engine/asking.ts';
import { type Reply, sendPrompt } from '../engine/conversation.ts';
import { instanceNamed, spawnOnceForFrame, stageInstance } from '../engine/instances.ts';
import { Jump } from '../engine/step-endings.ts';
import { noteStage, setOutput, setVariable } from '../engine/variables.ts';
import { regex } from '../expression/regex.ts';
import { Pattern } from '../expression/values.ts';
import { keyword, stagePrompt, steps, timeout, variableName, workspaceMode } from '../format/schema.ts';
import { action, type StepContext } from './action.ts';
import { promptFrom } from './prompt-file.ts';

const agents = { needs: 'agents', repeat: 'safe' } as const;
const instance_id = fields.instanceId.optional();

export const stagePromptAction = action({
  description: "A stage's own prompt",
  input: stagePrompt,
  ...agents,
  async run({ prompt, trigger_keyword, timeout, instance_id, instance_role, workspace_mode }, ctx) {
    const { run } = ctx;
    const isSilent = prompt === undefined || run.workflow.settings.monitor_only;
    const choose = () => {
      if (instance_id) return instanceNamed(run, instance_id);
      const addressee = isSilent && run.services.roster.find(run.memory.get('addressee') ?? '');
      return addressee || stageInstance(run, { role: instance_role, mode: workspace_mode });
    };
    const instance = await chooseOnce(ctx, choose);
    run.memory.set('current', instance.id);
    return asStageReply(ctx, await ask(ctx, instance, isSilent ? undefined : prompt, trigger_keyword, timeout));
  },
});

export const promptActions = {
  prompt: action({
    description: "Prompt the run's instance, and wait for its answer",
    input: z.object({
      prompt: z.string().optional(),
      prompt_file: fields.path.optional().describe("A file in the run's folder"),
      prompt_section: z.string().optional().describe('A Markdown heading in that file'),
      wait_for: keyword.optional(),
      timeout: timeout.optional(),
      instance_id,
      on_complete: steps.optional(),
    }),
    oneOf: ['prompt', 'prompt_file'],
    lists: ['on_complete'],
    ...agents,
    async run({ prompt, prompt_file = '', prompt_section, wait_for, timeout, instance_id }, ctx) {
      const { run, frame, step } = ctx;
      if (!frame.get('answered')) {
        const text = prompt ?? (await promptFrom(ctx, prompt_file, prompt_section));
        const instance = await chooseOnce(ctx, () =>
          instance_id ? instanceNamed(run, instance_id) : stageInstance(run, {}),
        );
        run.memory.set('current', instance.id);
        const reply = asStageReply(ctx, await ask(ctx, instance, text, wait_for, timeout));
        if (step.outputVar) setOutput(run, ctx.stepScope, step.outputVar, reply);
        frame.set('answered', true);
      }
      await ctx.runSteps(step.lists.on_complete ?? [], frame.child('on_complete'));
      return frame.get('reply');
    },
  }),

  send_prompt: action({
    description: 'Prompt an instance, and wait for its answer if something needs it',
    input: z.object({
      prompt: z.string().optional(),
      target: z.enum(['same_instance', 'new_instance', 'specific_id', 'current']).optional(),
      instance_id,
      role: fields.role.default('specialist'),
      workspace_mode: workspaceMode.optional(),
      spawn_context: fields.text.default(''),
      model: fields.word.optional(),
      wait_for_keyword: keyword.optional(),
      wait: z.boolean().optional().describe('For the end of the turn. Default: if there is an output_var'),
      timeout: timeout.optional(),
      extract_pattern: z.string().optional(),
      extract_var: variableName.optional(),
    }),
    kinds: { extract_pattern: 'pattern' },
    declares: ({ extract_var }) => [extract_var],
    ...agents,
    async run(input, ctx) {
      const { prompt, target, instance_id, wait_for_keyword, extract_pattern, extract_var } = input;
      const { run, frame, step, scope } = ctx;
      if (prompt === undefined && wait_for_keyword === undefined && target !== 'new_instance') return { success: true };
      if (target === 'specific_id' && !instance_id)
        throw new Failure('invalid_argument', 'The target specific_id needs an "instance_id".', 'Add one.');
      const { workspace_mode = run.workflow.settings.workspace_mode, model = run.workflow.settings.model } = input;
      const wanted = { role: input.role, context: input.spawn_context, workspaceMode: workspace_mode, model };
      const instance = await chooseOnce(ctx, () =>
        target === 'new_instance'
          ? spawnOnceForFrame(run, frame.child('new'), wanted)
          : targetInstance(ctx, instance_id),
      );
      const waits = input.wait ?? (step.outputVar ?? extract_pattern) !== undefined;
      if (wait_for_keyword === undefined && !(waits && prompt)) return sendWithoutWaiting(ctx, instance, prompt);
      const reply = await ask(ctx, instance, prompt, wait_for_keyword, input.timeout);
      run.memory.set('response', reply.output);
      if (extract_pattern === undefined) return reply;
      const match = regex(scope.budget, 'match', new Pattern(extract_pattern, 's'), reply.output) as string[] | null;
      const extracted = match?.[1] ?? match?.[0] ?? null;
      if (extract_var) setVariable(run, extract_var, extracted);
      return { ...reply, extracted };
    },
  }),

  send: action({
    description: 'Send text to an instance, and go on at once',
    input: z.object({
      text: z.string().optional(),
      prompt: z.string().optional(),
      instance_id,
      target: z.string().optional(),
    }),
    oneOf: ['text', 'prompt'],
    ...agents,
    run: async ({ text, prompt, instance_id }, ctx) =>
      sendWithoutWaiting(ctx, await chooseOnce(ctx, () => targetInstance(ctx, instance_id)), text ?? prompt),
  }),

  return_to_blank_state: action({
    description: 'Tell the instance that the work is over, and complete the run with its instances left up',
    input: z.object({
      message: z.string().default('The workflow is complete. Wait for the next instruction.'),
      instance_id,
      send_message: z.boolean().default(true),
    }),
    ...agents,
    async run({ message, instance_id, send_message }, ctx) {
      if (send_message) await sendPrompt(ctx, await chooseOnce(ctx, () => targetInstance(ctx, instance_id)), message);
      ctx.run.memory.set('stays', true);
      if (ctx.step.nextStage === undefined) throw new Jump();
      return { success: true };
    },
  }),
};

function asStageReply({ run }: StepContext, reply: Reply): Reply {
  const { output, last_message, keyword, instanceId } = reply;
  noteStage(run, { output, last_message, keyword_detected: keyword, instance_id: instanceId });
  run.memory.set('response', output);
  return reply;
}
