import { createInterface } from 'node:readline';

/** Anything but a yes is a no, also the end of the input. */
export async function askYesOrNo(question: string, output: NodeJS.WriteStream): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output });
  const answer = await new Promise<string>((resolve) => {
    lines.on('close', () => resolve('')).question(`${question} [y/N] `, resolve);
  });
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}
