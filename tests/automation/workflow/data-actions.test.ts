// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are a workflow's own holes
import { expect, test } from 'vitest';
import { newEngine } from './engine.ts';

async function resultOf(step) {
  const workflow = [{ ...step, output_var: 'result' }, { log: '${JSON.stringify(result)}' }];
  const variables = { people: [{ age: 10 }, { age: 9 }], least: 2 };
  const { said, error } = await (await newEngine()).run(JSON.stringify({ variables, workflow }));
  return error ?? JSON.parse(said[0]);
}

test.each([
  ['json_parse', '{"a":[1]}', {}, { a: [1] }],
  ['json_parse', '{', {}, expect.stringMatching(/^Line 1, transform: json_parse failed/)],
  ['json_stringify', { a: 1 }, { indent: '1' }, '{\n "a": 1\n}'],
  ['regex_extract', 'v1 v22', { pattern: 'v(\\d+)' }, '1'],
  ['regex_extract', 'v1 V22', { pattern: 'v\\d+', flags: 'i', return_all: true }, ['v1', 'V22']],
  ['regex_replace', 'a1b2', { pattern: '(\\d)', replacement: '<$1>' }, 'a<1>b<2>'],
  ['split', 'a\nb', {}, ['a', 'b']],
  ['join', ['a', 1], { delimiter: '+' }, 'a+1'],
  ['lowercase', 'Ab', {}, 'ab'],
  ['uppercase', 'Ab', {}, 'AB'],
  ['trim', ' a\n', {}, 'a'],
  ['base64_encode', 'é', {}, 'w6k='],
  ['base64_decode', 'w6k=', {}, 'é'],
  ['url_encode', 'a b&', {}, 'a%20b%26'],
  ['url_decode', 'a%20b', {}, 'a b'],
  ['hash_md5', 'abc', {}, '900150983cd24fb0d6963f7d28e17f72'],
  ['hash_sha256', 'abc', {}, 'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'],
  ['length', '${people}', {}, 2],
  ['slice', 'abcd', { start: 1, end: -1 }, 'bc'],
  ['filter', '[1, 2, 3]', { expression: '${vars._item} >= ctx.vars.least' }, [2, 3]],
  ['map', '${people}', { expression: 'item.age + _index' }, [10, 10]],
  ['sort', '${people}', { key: 'age' }, [{ age: 9 }, { age: 10 }]],
  ['sort', ['9', '10'], { numeric: true, reverse: true }, ['10', '9']],
  ['unique', [1, '1', 1, [2], [2]], {}, [1, '1', [2]]],
])('transform %s of %j', async (operation, input, options, expected) => {
  expect(await resultOf({ action: 'transform', operation, input, ...options })).toEqual(expected);
});

test.each([
  ['merge', [{ a: 1, b: 1 }, { b: 2 }], { a: 1, b: 2 }],
  ['merge_arrays', [[1], [2, 3]], [1, 2, 3]],
  ['sum', [1, '2', '${least}'], 5],
  ['average', [1, 2], 1.5],
  ['max', [1, 3], 3],
  ['min', [[4, 3], 5], 3],
  ['count', '${people}', 2],
  ['concat', ['a', 1], 'a-1'],
])('aggregate %s', async (operation, inputs, expected) => {
  expect(await resultOf({ action: 'aggregate', operation, inputs, separator: '-' })).toEqual(expected);
});

test('template', async () => {
  const template = '{% for p in people %}{{twice(p.age, least)}} {% endfor %}{% if unset %}no{% endif %}';
  expect(await resultOf({ action: 'template', template, functions: { twice: '$1 * $2' } })).toBe('20 18 ');
});

test('validate', async () => {
  const rules = {
    'a.n': { type: 'string', min: 5 },
    s: { max: '1', pattern: '^x', enum: ['x'] },
    gone: { required: true },
    fine: { required: true, type: 'array', min: 1 },
  };
  expect(await resultOf({ action: 'validate', data: { a: { n: 1 }, s: 'ab', fine: [1] }, rules })).toMatchObject({
    valid: false,
    errors: [
      ...['a.n must be of the type string', 'a.n must be at least 5', 's must have a length of at most 1'],
      ...['s must match ^x', 's must be one of x', 'gone is required'],
    ],
  });
});

test('generate_data', async () => {
  const template = {
    ...{ id: 'uuid', on: 'boolean', fixed: 'as it is', n: { type: 'number', min: 5, max: 6 } },
    ...{ s: { type: 'string', length: 3, chars: 'z' }, mail: { type: 'email', domains: ['example.org'] } },
    ...{ day: { type: 'date', start: '2020-01-01', end: '2020-01-31' }, pick: { type: 'choice', choices: [7] } },
    at: { type: 'sequence', start: 4 },
  };
  const record = (at) => ({
    ...{ at, s: 'zzz', pick: 7, fixed: 'as it is', on: expect.any(Boolean), n: expect.toBeOneOf([5, 6]) },
    ...{ id: expect.stringMatching(/^[\da-f-]{36}$/), mail: expect.stringMatching(/^\w+@example\.org$/) },
    day: expect.stringMatching(/^2020-01-/),
  });
  expect(await resultOf({ action: 'generate_data', count: 2, template })).toEqual({
    count: 2,
    data: [4, 5].map(record),
  });
});

test.each([
  [{ action: 'wait', duration: '0.01' }, { waited: 0.01 }],
  [
    { action: 'set_var', name: 'a', value: '${people[0]}' },
    { name: 'a', value: { age: 10 } },
  ],
  [
    { action: 'increment_variable', name: 'least', value: 3 },
    { name: 'least', value: 5 },
  ],
])('%j', async (step, expected) => expect(await resultOf(step)).toEqual(expected));

test('set_context, log and notify', async () => {
  const engine = await newEngine();
  const { log } = await engine.run(`
    workflow:
      - set_context: {key: vars.a.b, value: 1}
      - set_context: {key: a.c, value: null}
      - log: {message: "\${vars.a}", level: warn}
      - notify: It is \${workflow.name}.`);
  expect(log).toContain('[WORKFLOW LOG] {"b":1,"c":null}');
  expect(engine.state.all('events').map(({ type, text }) => [type, text])).toEqual([
    ['workflow.started', 'The workflow w (wf_1) started.'],
    ['workflow.notified', 'It is w.'],
    ['workflow.completed', 'The workflow w (wf_1) completed.'],
  ]);
});
