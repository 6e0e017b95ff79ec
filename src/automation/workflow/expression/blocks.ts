import { LIMITS } from '../limits.ts';
import { formula, holds } from './condition.ts';
import { type Scope, withNames } from './evaluate.ts';
import { render } from './template.ts';
import { checkSize } from './values.ts';

interface Branch {
  /** An `else` has none. */
  test?: string;
  body: Block[];
}
type Block = string | { branches: Branch[] } | { name: string; items: string; body: Block[] };

/** A tag on a line of its own takes that line with it. */
const TAG =
  /^[ \t]{0,200}\{%-?([^%\n]{0,1000}(?:%[^}%\n][^%\n]{0,1000})?)%\}[ \t]*(?:\n|$)|\{%-?([^%\n]{0,1000}(?:%[^}%\n][^%\n]{0,1000})?)%\}/gm;
const WORK_PER_BLOCK = 10;

/** Reads `{% if %}`, `elif`, `else`, `endif`, `{% for x in list %}` and `endfor`. Throws if they do not pair up. */
export function parseBlocks(text: string): Block[] {
  const top: Block[] = [];
  const open: { tag: string; body: Block[]; branches?: Branch[] }[] = [];
  const body = () => open.at(-1)?.body ?? top;
  let done = 0;
  for (const match of text.matchAll(TAG)) {
    const [, tag, rest = ''] = /^\s*(if|elif|else|endif|for|endfor)\b(.*?)-?$/.exec(match[1] ?? match[2] ?? '') ?? [];
    if (!tag) continue;
    body().push(text.slice(done, match.index));
    done = match.index + match[0].length;
    const inner: Block[] = [];
    if (tag === 'if') {
      const branches = [{ test: rest, body: inner }];
      body().push({ branches });
      open.push({ tag, body: inner, branches });
    } else if (tag === 'for') {
      const [, name, items] = /^\s*(\w+)\s+in\s(.+)$/.exec(rest) ?? [];
      if (!name || !items) throw new Error('a loop is written {% for item in list %}');
      body().push({ name, items, body: inner });
      open.push({ tag, body: inner });
    } else {
      const last = open.pop();
      if (last?.tag !== (tag === 'endfor' ? 'for' : 'if')) throw new Error(`{% ${tag} %} has no beginning`);
      if (tag.startsWith('end')) continue;
      last.branches?.push({ test: tag === 'elif' ? rest : undefined, body: inner });
      open.push({ ...last, body: inner });
    }
    if (open.length > LIMITS.nesting) throw new Error(`its tags are nested over ${LIMITS.nesting} deep`);
  }
  if (open[0]) throw new Error(`{% ${open[0].tag} %} has no {% end${open[0].tag} %}`);
  return [...top, text.slice(done)];
}

export function renderBlocks(blocks: Block[], scope: Scope): string {
  let result = '';
  const add = (text: string) => {
    result += text;
    scope.budget.spend(WORK_PER_BLOCK);
    checkSize(result.length);
  };
  for (const block of blocks) {
    if (typeof block === 'string') add(render(block, scope));
    else if ('branches' in block)
      add(renderBlocks(block.branches.find(({ test }) => holds(test ?? true, scope))?.body ?? [], scope));
    else {
      const items = formula(block.items)(scope);
      for (const item of Array.isArray(items) ? items : [])
        add(renderBlocks(block.body, withNames(scope, new Map([[block.name, item]]))));
    }
  }
  return result;
}
