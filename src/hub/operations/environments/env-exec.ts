import * as z from 'zod';
import { runCommand } from '../../../platform/commands.ts';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { MAX_OUTPUT_CHARACTERS } from '../../../protocol/vocabulary.ts';
import { operation } from '../operation.ts';
import { locate } from './locate.ts';

export const commandInEnvironment = {
  name: z.string().max(200).describe("An environment's name, or an instance's id to run in its working folder"),
  command: z
    .array(z.string().max(100_000))
    .min(1)
    .max(1000)
    .describe('The program and its arguments; no shell reads them'),
};

export const envExec = operation({
  title: 'Run a command in an environment',
  description: 'Run a command in an environment and return its output and exit code.',
  group: 'env',
  effect: 'destroys',
  withheld: { stdout: '', stderr: '', truncated: true },
  input: z.strictObject({
    ...commandInEnvironment,
    stdin: fields.text.default(''),
    timeoutSeconds: z.number().min(1).max(86_400).default(600),
  }),
  output: z.object({
    exitCode: z.number(),
    stdout: z.string(),
    stderr: z.string(),
    truncated: z.boolean().describe('Whether stdout was cut at 60,000 bytes, or lost in a restart of the hub'),
  }),
  async run({ name, command, stdin, timeoutSeconds }, context) {
    const { relay, cwd, variables } = await locate(context, name);
    const limits = { timeoutMs: timeoutSeconds * 1000, signal: context.signal, maxBytes: MAX_OUTPUT_CHARACTERS };
    const { code, stdout, stderr, cut, timedOut } = await runCommand(relay, {
      argv: command,
      cwd,
      variables,
      input: stdin,
      ...limits,
    });
    if (timedOut)
      throw new Failure('timeout', `${command[0]} ran for over ${timeoutSeconds} s.`, 'Raise `timeoutSeconds`.');
    return { exitCode: code, stdout, stderr, truncated: cut };
  },
});
