import { z } from 'zod';
import * as fields from '../../contract/fields.ts';
import { MAX_LAST_MESSAGE_CHARACTERS } from '../../contract/vocabulary.ts';
import { operation } from '../operation.ts';

export const finish = operation({
  title: 'Declare your result',
  description:
    'Declare the result of your own task, once the work is merged, checked and committed. Then end your turn.',
  group: 'core',
  callers: 'leads',
  effect: 'changes',
  idempotent: true,
  input: z.strictObject({
    outcome: fields.outcome,
    summary: fields.message.max(MAX_LAST_MESSAGE_CHARACTERS).describe('What changed, how it was checked, what is left'),
  }),
  output: z.object({ success: z.literal(true), outcome: fields.outcome }),
  async run(result, { state, caller }) {
    await state.change((draft) => caller && draft.patch('instances', caller.id, { result }));
    return { success: true as const, outcome: result.outcome };
  },
});
