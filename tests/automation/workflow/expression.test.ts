// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are a workflow's own holes
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { keywordIn } from '../../../src/automation/workflow/engine/keywords.ts';
import { parseBlocks, renderBlocks } from '../../../src/automation/workflow/expression/blocks.ts';
import { Budget } from '../../../src/automation/workflow/expression/budget.ts';
import { formula, holds } from '../../../src/automation/workflow/expression/condition.ts';
import { shellProblems, shellScript } from '../../../src/automation/workflow/expression/shell.ts';
import { interpolate, render } from '../../../src/automation/workflow/expression/template.ts';
import { LimitReached } from '../../../src/automation/workflow/limits.ts';

const SEEDED = { seed: 6, numRuns: 300 };

function scopeOf(values = {}) {
  const names = new Map(Object.entries(values));
  const warnings = [];
  const warn = (message) => warnings.push(message);
  return { get: (name) => names.get(name), knows: (name) => names.has(name), budget: new Budget(), warn, warnings };
}
const evaluate = (source, values = {}) => formula(source)(scopeOf(values));

/** What a reply might hold. */
const awkward = fc
  .array(
    fc.oneof(
      fc.constantFrom("'", '"', '\\', '`', '$(touch x)', '`touch x`', '; touch x', '\n', ' ', '*', '${v}', '{{ v }}'),
      fc.constantFrom("' || true || '", '" || true || "', ') || (true', '$HOME', '\nEND\n', '#', '$&', '-n'),
      fc.string({ maxLength: 3 }),
    ),
    { maxLength: 6 },
  )
  .map((parts) => parts.join(''));

describe('expressions', () => {
  const data = { n: 7, s: 'Ab, cd', list: [3, 1, 2], o: { a: { b: 1 } }, unset: undefined };

  test.each([
    ['o.a.b + list[0] * 2 ** 2', 13],
    ["unset?.a.b ?? 'none'", 'none'],
    ["n > 5 ? 'big' : 'small'", 'big'],
    ['s.match(/(\\w+), (\\w+)/)[2]', 'cd'],
    ["s.replace(/[a-z]/g, '$&$&').toUpperCase()", 'ABB, CCDD'],
    ["list.filter(x => x > 1).map((x, i) => x + i).join('-')", '3-3'],
    ['list.sort((a, b) => a - b).concat(list)', [1, 2, 3, 3, 1, 2]],
    ['list.reduce((sum, x) => sum + x, 0)', 6],
    ["JSON.parse(JSON.stringify({ n, ['k' + n]: [null] }))", { n: 7, k7: [null] }],
    ['Math.round(Math.PI * 100) / 100', 3.14],
    ['new Date(0).toISOString()', '1970-01-01T00:00:00.000Z'],
    ["new Date('1970-01-02') - new Date(0)", 86_400_000],
    ["parseInt('12px') + Number('1') + s.length", 19],
    ['Object.keys(o.a)', ['b']],
    ["typeof unset === 'undefined' and Array.isArray(range(2))", true],
    ["s contains 'cd' and 2 in list and 'a' in o", true],
    ["not s contains 'x' and not n < 3", true],
    ["['ab', 'cd'].filter(each => not each contains 'a').join()", 'cd'],
    ["not 'ab' contains 'x' ? 1 : 2", 1],
    ['(n / 2).toFixed(2)', '3.50'],
  ])('%s', (source, expected) => expect(evaluate(source, data)).toEqual(expected));

  test('operators agree with JavaScript', () => {
    const operators = {
      ...{ '+': (a, b) => a + b, '-': (a, b) => a - b, '*': (a, b) => a * b, '/': (a, b) => a / b },
      ...{ '%': (a, b) => a % b, '<': (a, b) => a < b, '>=': (a, b) => a >= b, '===': (a, b) => a === b },
      ...{ '!==': (a, b) => a !== b, '&&': (a, b) => a && b, '||': (a, b) => a || b, '??': (a, b) => a ?? b },
    };
    const leaf = fc
      .oneof(fc.integer({ min: -9, max: 9 }), fc.constantFrom('', 'a', '5', '10', true, false, null))
      .map((value) => ({ source: `(${JSON.stringify(value)})`, value }));
    const { tree } = fc.letrec((tie) => ({
      tree: fc.oneof(
        { maxDepth: 4 },
        leaf,
        fc.tuple(tie('tree'), fc.constantFrom(...Object.keys(operators)), tie('tree')).map(([a, operator, b]) => ({
          source: `(${a.source} ${operator} ${b.source})`,
          value: operators[operator](a.value, b.value),
        })),
        tie('tree').map(({ source, value }) => ({ source: `(!${source})`, value: !value })),
      ),
    }));
    fc.assert(
      fc.property(tree, ({ source, value }) => void expect(evaluate(source)).toEqual(value)),
      SEEDED,
    );
  });

  test('no chain of members and calls gives a function or a prototype, or changes one', () => {
    const start = fc.constantFrom(
      ...['s', 'list', 'o', 'n', '/a/', '(x => x)', 'new Date()', 'JSON', 'Math', 'Object', 'String', 'this'],
      ...['process', 'globalThis', 'require', 'JSON.parse(\'{"__proto__": {"polluted": 1}}\')', '({__proto__: o})'],
    );
    const link = fc.constantFrom(
      ...['.constructor', "['constructor']", '.__proto__', '.prototype', '.map', '.call', '.bind', '.toString', '.env'],
      ...['()', "('return process')", '(x => x)', '.valueOf()', '.assign(o, list)', '.__lookupGetter__', '[0]'],
    );
    const prototypes = [Object, Array, String, Function, Date, RegExp].map(({ prototype }) => prototype);
    fc.assert(
      fc.property(start, fc.array(link, { maxLength: 4 }), (first, links) => {
        const value = interpolate(`\${${first}${links.join('')}}`, scopeOf(data));
        expect(typeof value).not.toBe('function');
        expect([...prototypes, process, globalThis, process.env].some((inner) => inner === value)).toBe(false);
      }),
      { ...SEEDED, numRuns: 2000 },
    );
    expect({}.polluted).toBeUndefined();
    expect(data.o).toEqual({ a: { b: 1 } });
  });

  test.each([
    "'x'.repeat(1e9)",
    "''.padEnd(1e9)",
    'range(1e9)',
    'range(60).reduce(a => a + a, s)',
    'JSON.stringify(range(60).reduce(a => [a, a], []))',
    'range(2000).map(a => range(2000).some(b => b < 0))',
    '(big => range(1000).map(i => -big))(s.padEnd(2e6))',
    '(big => range(1000).map(i => s[big]))(s.padEnd(2e6))',
    '(big => range(1000).sort((a, b) => big))(s.padEnd(2e6))',
    "'a'.repeat(5000).replaceAll('a', 'b'.repeat(5000))",
    "/^(a+)+$/.test('a'.repeat(60) + '!')",
  ])('%s meets a limit', (source) => {
    expect(() => render(`\${${source}}`, scopeOf(data))).toThrow(LimitReached);
    expect(evaluate("/b+/.test('abc')")).toBe(true);
  });

  test('a function that calls itself is stopped', () => {
    expect(() => evaluate('(f => f(f))(f => f(f))')).toThrow(/over 32 deep/);
  });
});

describe('holes', () => {
  test.each([
    ['${n} {{n}} {{ o.a }} $${n}', '7 7 {"b":1} ${n}'],
    ["${ {a: '}'}.a } ${'{{'}", '} {{'],
    ['${ran} / ${ran.exit_code}', 'out / 0'],
    [
      '${HOME} ${A:-${n}} ${f%.txt} ${a-b} {{.Name}} ${{ secrets.X }}',
      '${HOME} ${A:-7} ${f%.txt} ${a-b} {{.Name}} ${{ secrets.X }}',
    ],
    ['${o.nothing} ${n', '${o.nothing} ${n'],
  ])('%s', (text, expected) => {
    expect(render(text, scopeOf({ n: 7, o: { a: { b: 1 } }, ran: { stdout: 'out', exit_code: 0 } }))).toBe(expected);
  });

  test('one that stands alone keeps its type, and one without a value is reported', () => {
    const scope = scopeOf({ list: [1], o: {} });
    expect(interpolate({ a: ['${list}', 'x${list}', '${o.b}'] }, scope)).toEqual({ a: [[1], 'x[1]', '${o.b}'] });
    expect(scope.warnings).toEqual(['${o.b} has no value.']);
  });

  test('any text renders, and a value in it is not read again', () => {
    const noise = fc.array(fc.constantFrom('${', '{{', '}', '}}', "'", '/', '(', 'v', '.', ' ', '=>', '[', '$', '\\'));
    fc.assert(
      fc.property(noise, awkward, (parts, v) => {
        expect(typeof render(parts.join(''), scopeOf({ v }))).toBe('string');
        expect(render('<${v}|{{ v }}>', scopeOf({ v }))).toBe(`<${v}|${v}>`);
      }),
      SEEDED,
    );
  });

  test('a value cannot change a condition', () => {
    const conditions = ["${v} === 'yes'", "'${v}' === 'yes'", '"<{{ v }}>" == "<yes>"', "'${v}${v}' === 'yesyes'"];
    fc.assert(
      fc.property(fc.oneof(awkward, fc.constant('yes')), fc.constantFrom(...conditions), (v, condition) => {
        const scope = scopeOf({ v });
        expect([holds(condition, scope), scope.warnings]).toEqual([v === 'yes', []]);
      }),
      SEEDED,
    );
  });

  test('in a condition, printed numbers and truth values are what they spell', () => {
    const scope = scopeOf({ five: '5', no: 'false' });
    const conditions = ['${five} === 5', "${five} === '5'", '${five} + 6 > 10 && ${five} + 6 < 12', 'not {{ no }}'];
    expect(conditions.map((condition) => holds(condition, scope))).toEqual([true, true, true, true]);
    expect(holds("JSON.parse('{')", scope)).toBe(false);
    expect(scope.warnings).toEqual([expect.stringContaining('counts as false')]);
  });

  test('a template has if and for', () => {
    const text =
      '{% for x in list %}\n{% if x > 2 %}\nbig ${x}\n{% elif x == 2 %}two {% else %}one {% endif %}{% endfor %}.';
    expect(renderBlocks(parseBlocks(text), scopeOf({ list: [3, 2, 1] }))).toBe('big 3\ntwo one .');
    expect(() => parseBlocks('{% if a %}{% endfor %}')).toThrow('{% endfor %} has no beginning');
  });
});

describe('scripts', () => {
  test.each([
    ['printf %s. ${v}', (v) => `${v}.`],
    ['printf %s. "<${v}>"', (v) => `<${v}>.`],
    ["printf %s. '<{{ v }}>' # it's ${v}", (v) => `<${v}>.`],
    ['printf %s "$(printf %s. ${v} "${v}")"', (v) => `${v}.${v}.`],
    ["cat <<END\nit's ${v}.\nEND\nprintf %s. ${v}", (v) => `it's ${v}.\n${v}.`],
  ])('a value reaches %j as it is, and nothing in it runs', (text, expected) => {
    const cwd = mkdtempSync(join(tmpdir(), 'tc-'));
    onTestFinished(() => rmSync(cwd, { recursive: true }));
    const property = fc.property(awkward, (v) => {
      const { script, variables } = shellScript(text, scopeOf({ v }));
      const env = { PATH: '/usr/bin:/bin', ...variables };
      expect(execFileSync('/bin/sh', ['-c', script], { cwd, env, encoding: 'utf8' })).toBe(expected(v));
    });
    fc.assert(property, { ...SEEDED, numRuns: 25 });
    expect(readdirSync(cwd)).toEqual([]);
  });

  test("a name with no value is reported, unless it is the shell's", () => {
    const scope = scopeOf({ folder: undefined });
    expect(shellScript('ls ${folder}/a ${HOME}', scope).script).toBe('ls ${folder}/a ${HOME}');
    expect(scope.warnings).toEqual(['${folder} has no value.']);
  });

  test('a value is refused as a command, in a quoted here-document, and as arithmetic unless it is a number', () => {
    const refused = (text) => shellProblems(text, (name) => name === 'v').length > 0;
    const commands = [
      '${v}',
      'A=1 ${v}',
      'cd x && "${v}" a',
      'echo "$(${v})"',
      'if ${v}; then :; fi',
      "cat <<'E'\n${v}\nE",
    ];
    expect(commands.filter((text) => !refused(text))).toEqual([]);
    const words = ['${v}/build.sh', 'sh -c ${v}', '${EDITOR} a', 'echo "a; ${v} b"', 'echo do ${v}', 'a \\\n  ${v}'];
    expect(words.filter(refused)).toEqual([]);
    expect(shellScript('echo $((${v} + 1))', scopeOf({ v: 2 })).script).toBe('echo $((${WORKFLOW_VALUE_0} + 1))');
    expect(() => shellScript('echo $((${v} + 1))', scopeOf({ v: 'a[$(touch x)]' }))).toThrow('not a whole number');
  });
});

test('of several keywords, the one that the reply ends on counts', () => {
  expect(keywordIn('Not ***A***, so ***B***', '***A***|***B***')).toBe('***B***');
  expect(keywordIn('It is NOT_FOUND.', 'FOUND | NOT_FOUND')).toBe('NOT_FOUND');
  expect(keywordIn('done', 'DONE|')).toBeUndefined();
});
