import { Failure } from '../../../platform/failure.ts';
import { runJob } from '../engine/remote-job.ts';
import { pathIn } from '../engine/workplace.ts';
import { render } from '../expression/template.ts';
import type { StepContext } from './action.ts';

export async function promptFrom(
  { run, scope, signal }: StepContext,
  file: string,
  section: string | undefined,
): Promise<string> {
  const { text } = await runJob(run, 'read', { path: pathIn(run, file) }, signal);
  const part = section === undefined ? text : sectionOf(text, section);
  if (part !== undefined) return render(part, scope);
  throw new Failure('not_found', `${file} has no heading "${section}".`, 'Give the text of a Markdown heading.');
}

/** What stands under a heading, up to the next one that is not below it. */
function sectionOf(markdown: string, title: string): string | undefined {
  const lines = markdown.split(/\r?\n/);
  let isCode = false;
  const levels = lines.map((line) => {
    if (line.startsWith('```')) isCode = !isCode;
    return isCode ? 0 : (/^(#{1,6})\s/.exec(line)?.[1]?.length ?? 0);
  });
  const plain = (heading = '') => heading.replace(/^#+/, '').trim().toLowerCase();
  const exact = levels.findIndex((level, index) => level > 0 && plain(lines[index]) === plain(title));
  const start =
    exact !== -1 ? exact : levels.findIndex((level, index) => level > 0 && plain(lines[index]).includes(plain(title)));
  if (start === -1) return undefined;
  const end = levels.findIndex((level, index) => index > start && level > 0 && level <= (levels[start] ?? 0));
  return lines
    .slice(start + 1, end === -1 ? undefined : end)
    .join('\n')
    .trim();
}
