import * as z from 'zod';
import { toFailure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { send } from '../instances/send.ts';
import { operation } from '../operation.ts';

const entry = send.output
  .partial()
  .extend({ instanceId: z.string(), success: z.boolean(), error: z.string().optional() });

export const sendBatch = operation({
  title: 'Send several messages',
  description: 'Send several messages side by side. Those for one instance keep their order.',
  group: 'core',
  callers: 'operator and leads',
  listedForInstances: false,
  effect: 'changes',
  input: z.strictObject({
    messages: z
      .array(z.strictObject({ instanceId: fields.instanceId, message: fields.message }))
      .min(1)
      .max(200),
  }),
  output: z.object({ success: z.boolean().describe('Whether all were stored'), results: z.array(entry) }),
  async run({ messages }, context) {
    const results = await Promise.all(
      messages.map(({ instanceId, message }, index) =>
        context
          .route(
            'send',
            send,
            { instanceId, text: message },
            { ...context, requestKey: `${context.requestKey} ${index}` },
          )
          .then(
            (sent) => ({ instanceId, ...sent }),
            (error) => ({ instanceId, success: false, error: toFailure(error).advice }),
          ),
      ),
    );
    return { success: results.every(({ success }) => success), results };
  },
});
