import { dialogOptions, dialogPage } from '../../claude/screen.ts';
import type { CallHub } from './sources.ts';
import type { Dialog } from './view.ts';

const FIRST_OPTION = /^\s*[❯>]?\s*1\. /;
const RULE = /^[\s─╌]*$/;

/** What a waiting instance asks, from its screen. Undefined if no list of options is showing. */
export async function readDialog(call: CallHub, instanceId: string): Promise<Dialog | undefined> {
  const { output, activity } = await call('read', { instanceId, lines: 0 });
  const page = dialogPage(output);
  const options = dialogOptions(page);
  if (activity !== 'waiting' || options.length === 0) return undefined;
  const lines = page.split('\n');
  const first = lines.findLastIndex((line) => FIRST_OPTION.test(line));
  const above = lines.slice(0, first).filter((line) => !RULE.test(line));
  const indent = Math.min(...above.map((line) => line.search(/\S/)));
  return { text: above.map((line) => line.slice(indent)).join('\n'), options };
}
