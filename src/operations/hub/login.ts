import { z } from 'zod';
import { operation } from '../operation.ts';

export const login = operation({
  title: 'Store a credential',
  description: 'Keep a token from `claude setup-token`, or an API key, for all clients. Null forgets it.',
  callers: 'operator',
  effect: 'changes',
  idempotent: true,
  input: z.strictObject({
    token: z
      .string()
      .regex(/^sk-ant-[\w-]{10,500}$/, { error: 'must be a token or API key that starts with "sk-ant-"' })
      .nullable(),
  }),
  output: z.object({ stored: z.boolean() }),
  async run({ token }, { credentials }) {
    if (token === null) credentials.forgetLogin();
    else credentials.storeLogin(token);
    return { stored: token !== null };
  },
});
