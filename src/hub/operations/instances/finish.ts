import * as z from 'zod';
import * as fields from '../../../protocol/fields.ts';
import { MAX_LAST_MESSAGE_CHARACTERS } from '../../../protocol/vocabulary.ts';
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
  output: z.object({ success: z.literal(true), outcome: fields.outcome, notices: z.array(z.string()) }),
  async run(result, { state, roster, caller }) {
    await state.change((draft) => caller && draft.patch('instances', caller.id, { result }));
    const notices = (caller ? roster.children(caller.id) : [])
      .filter((child) => roster.standing(child) !== 'settled')
      .map(
        (child) =>
          `${child.id} is not settled (${roster.activity(child)}). You count as finished only once it is, or you terminate it.`,
      );
    return { success: true as const, outcome: result.outcome, notices };
  },
});
