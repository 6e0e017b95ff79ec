import { type JsonObject, objectsIn, parseObject } from '../../platform/json.ts';
import { SERVER_NAME } from '../../protocol/vocabulary.ts';
import type { Conversation, Reply } from './scripted-model.ts';

export const STORY_TASK = 'Add a greeting and a farewell to this project.';

/** What the story's instances do without asking, where permission prompts are on. */
export const STORY_PERMISSIONS = ['Bash(git add:*)', 'Bash(git commit:*)', 'Bash(git merge:*)', 'Edit', 'Write'];

const FILES: Record<string, string> = {
  'greet.js': "export const greet = (name) => 'Hello, ' + name + '!';\n",
  'farewell.js': "export const farewell = (name) => 'Goodbye, ' + name + '.';\n",
};

const tool = (name: string, input: JsonObject): Reply => ({ tool: `mcp__${SERVER_NAME}__${name}`, input });
const bash = (command: string): Reply => ({ tool: 'Bash', input: { command } });

/** An executive spawns a manager, the manager two specialists; they commit, and each parent merges and finishes. */
export function story({ instanceId = '', entries, system }: Conversation): Reply {
  const results = entries.filter(({ kind }) => kind === 'result').map(({ text }) => text);
  const heard = entries.flatMap(({ kind, text }) => (kind === 'user' ? text : [])).join('\n');
  const spawned = objectsIn(results.map(parseObject)).filter(({ paneId }) => paneId);
  const merges = spawned.map(({ branch }) => bash(`git merge --no-ff --no-edit ${branch}`));
  const context = 'A small JavaScript library. One function per file.';

  if (instanceId.startsWith('exec')) {
    const steps = [
      tool('spawn', { role: 'manager', context, task: STORY_TASK }),
      tool('wait', { instanceIds: spawned.map((child) => child.instanceId) }),
      ...merges,
      tool('finish', { outcome: 'done', summary: 'Added greet.js and farewell.js, and merged them.' }),
    ];
    return steps[results.length] ?? { text: 'The work is on my branch.' };
  }

  if (instanceId.startsWith('mgr')) {
    const spawns = Object.keys(FILES).map((file) =>
      tool('spawn', { role: 'specialist', context, task: `Write ${file}.` }),
    );
    // The manager does not call `wait`: it ends its turn, and the hub's reports wake it.
    const isWaiting =
      results.length === spawns.length && !spawned.every((child) => heard.includes(`${child.instanceId} has settled`));
    if (isWaiting) return { text: 'Waiting for the specialists.' };
    const steps = [...spawns, ...merges, tool('finish', { outcome: 'done', summary: 'Both files are merged.' })];
    return steps[results.length] ?? { text: 'Both files are on my branch.' };
  }

  const file = /Write (\w+\.js)\./.exec(heard)?.[1] ?? '';
  const folder = /You work in (.+?)\. It is your own/.exec(system)?.[1];
  const steps = [
    { tool: 'Write', input: { file_path: `${folder}/${file}`, content: FILES[file] } },
    bash(`git add ${file} && git commit -m "Add ${file}"`),
  ];
  return steps[results.length] ?? { text: `I wrote and committed ${file}.` };
}
