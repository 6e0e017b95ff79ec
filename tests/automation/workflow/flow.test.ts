// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are a workflow's own holes
import { describe, expect, test } from 'vitest';
import { newEngine } from './engine.ts';

const run = async (source, wishes = {}) => (await newEngine()).run(source, wishes);

describe('stages', () => {
  test('only the first starts by itself, next_stage acts and then jumps, and a false condition skips', async () => {
    const { said, status, stages } = await run(`
      stages:
        - id: a
          on_success: [{action: log, message: one, next_stage: b}, log: never]
        - {id: b, condition: false, on_success: [log: never]}
        - id: c
          on_success: [log: "\${stage.id} after \${stages.a.status}"]
        - {id: d, on_success: [log: never]}`);
    expect([status, said]).toEqual(['completed', ['one', 'c after completed']]);
    expect(stages.map((stage) => stage.status)).toEqual(['completed', 'skipped', 'completed', 'pending']);
  });

  test('on_failure runs, and the run fails unless it jumps', async () => {
    const source = (end) => `
      stages:
        - {id: a, on_success: [fail: Broken.], on_failure: [log: "\${_error}", ${end}]}
        - {id: b, on_success: [complete_workflow: {}, log: never]}`;
    expect(await run(source(''))).toMatchObject({
      status: 'failed',
      error: 'Line 3, fail: Broken.',
      said: ['Line 3, fail: Broken.'],
    });
    expect(await run(source('goto: b'))).toMatchObject({ status: 'completed', said: ['Line 3, fail: Broken.'] });
  });

  test('a workflow list runs in order, with cases, goto and a choice of stages', async () => {
    const source = `
      variables: {n: 0, most: 2}
      workflow:
        - {action: increment_variable, id: again, name: n}
        - action: conditional
          conditions:
            - condition: "{{ n }} < {{ most }} and not false"
              actions: [log: {message: "round {{ n }}"}, goto: again]
            - {condition: true, actions: [log: enough]}
            - {condition: true, actions: [log: never]}
        - {action: log, id: last, message: "ended at {{ n }}"}`;
    expect((await run(source, { inputs: { most: '3' } })).said).toEqual(['round 1', 'round 2', 'enough', 'ended at 3']);
    expect((await run(source, { stages: ['last', 'again'] })).said).toEqual(['ended at 0']);
  });

  test('a loop that never ends meets the limit on steps, which nothing catches', async () => {
    const { status, error } = await run(`
      settings: {max_steps: 50}
      stages: [{id: a, on_success: [try_catch: {try_actions: [set_var: {name: a, value: 1}, goto: a]}], on_failure: [goto: a]}]`);
    expect([status, error]).toEqual(['failed', expect.stringContaining('limit of 50 steps')]);
  });
});

describe('blocks', () => {
  test.each([
    ['conditional: {condition: 1 > 2, if_false: [log: a, log: b]', ['a', 'b'], { result: false, executed: 2 }],
    [
      'foreach: {items: \'["a", "b"]\', item_var: x, actions: [log: "${x}${vars._index}${_count}", template: "${_item}!"]',
      ['a02', 'b12'],
      { processed: 2, failed: 0, results: ['a!', 'b!'] },
    ],
    [
      'foreach: {items: "\'a\\\\n\\\\nb\'", continue_on_error: true, actions: [fail: {condition: item == "a"}, log: "${item}"]',
      ['b'],
      { processed: 2, failed: 1 },
    ],
    [
      'foreach: {items: [0.05, 0], max_concurrent: 2, actions: [template: {template: "${_index}", output_var: mine}, wait: "${item}", template: "${mine}"]',
      [],
      { results: ['0', '1'] },
    ],
    [
      'while_loop: {condition: _iteration < 2, actions: [log: "${_iteration}"]',
      ['0', '1'],
      { iterations: 2, completed: true },
    ],
    ['while_loop: {condition: true, max_iterations: 1, actions: [log: a]', ['a'], { iterations: 1, completed: false }],
    ['while_loop: {condition: true, break_on_error: true, actions: [log: a, fail: b]', ['a'], { completed: false }],
    ['try_catch: {try_actions: [template: a, template: b]', [], { success: true, results: ['a', 'b'] }],
    [
      'try_catch: {try_actions: [fail: No., log: never], catch_actions: [log: "${vars._error}"]',
      ['Line 1, fail: No.'],
      { success: false, catch_executed: true },
    ],
    [
      'parallel: {continue_on_failure: true, actions: [fail: a, log: b]',
      ['b'],
      { completed: 1, failed: 1, success: false },
    ],
    [
      'parallel: {max_concurrent: 1, actions: [foreach: {items: [0.02], actions: [wait: "${item}", log: a]}, log: b]',
      ['a', 'b'],
      { completed: 2 },
    ],
    ['fail: {on_failure: continue', [], { success: false, error: 'Line 1, fail: The workflow gave up.' }],
    [
      'conditional: {on_failure: retry_once, condition: true, if_true: [increment_variable: n, log: "${n}", fail: {condition: n < 2}]',
      ['1', '2'],
      { result: true },
    ],
  ])('%s}', async (step, lines, result) => {
    const { said, error } = await run(`workflow: [${step}, output_var: r}, log: "\${JSON.stringify(r)}"]`);
    expect([error, said.slice(0, -1)]).toEqual([undefined, lines]);
    expect(JSON.parse(said.at(-1))).toMatchObject(result);
  });

  test('a block in the background runs beside what follows, and its failure comes at wait_all', async () => {
    const { said, error } = await run(`
      workflow:
        - parallel:
            wait_all: false
            actions: [try_catch: {try_actions: [while_loop: {condition: not go, max_iterations: 9999, actions: [wait: 0.01]}, log: second]}, fail: Late.]
        - log: first
        - set_var: {name: go, value: true}
        - wait_all: {}
        - log: never`);
    expect([said, error]).toEqual([['first', 'second'], 'Line 5, fail: Late.']);
  });
});

describe('the journal', () => {
  // `wait` is stored before and after, so the run is stored in every kind of block.
  const EVERYTHING = `
    variables: {n: 0}
    stages:
      - id: a
        on_success:
          - parallel: {wait_all: false, actions: [try_catch: {try_actions: [wait: 0, log: aside]}]}
          - action: foreach
            items: range(3)
            max_concurrent: 2
            continue_on_error: true
            output_var: each
            actions: [log: "item \${item}", wait: 0, fail: {condition: item == 1}, increment_variable: n, template: "\${item}"]
          - while_loop: {condition: n < 4, actions: [increment_variable: n, wait: 0, log: "n \${n}"]}
          - try_catch: {try_actions: [log: tried, wait: 0, fail: x], catch_actions: [wait: 0, log: caught]}
          - conditional: {condition: n == 4, if_true: [increment_variable: n, wait: 0, log: chosen], if_false: [log: never]}
          - parallel: {actions: [fail: y, try_catch: {try_actions: [wait: 0, wait: 0, log: beside]}]}
        on_failure: [wait: 0, log: handled, wait: {seconds: 0, next_stage: b}]
      - id: b
        on_success: [wait_all: {}, log: "\${n} \${each.results[2]} \${each.failed}"]`;

  test('a run that goes on from any stored state does each step once', async () => {
    const first = await newEngine();
    const whole = await first.run(EVERYTHING);
    const lines = [
      '5 2 1',
      'aside',
      'beside',
      'caught',
      'chosen',
      'handled',
      'item 0',
      'item 1',
      'item 2',
      'n 3',
      'n 4',
      'tried',
    ];
    expect(whole.said.toSorted()).toEqual(lines);
    expect(first.commits.length).toBeGreaterThan(15);
    for (let count = 1; count < first.commits.length; count++) {
      const { said, status, steps } = await (await newEngine({ earlier: first.commits.slice(0, count) })).goOn();
      expect({ count, status, steps, said: said.toSorted() }).toEqual({
        count,
        status: 'completed',
        steps: whole.steps,
        said: lines,
      });
    }
  });

  test('resume tries the failed step again, or skips it, and repeats nothing before it', async () => {
    const engine = await newEngine();
    const source = `
      stages:
        - id: a
          on_success: [log: once, transform: {operation: json_parse, input: "\${tries}"}, log: between, fail: Always., log: end]
          on_failure: [increment_variable: tries]`;
    expect(await engine.run(source)).toMatchObject({ status: 'failed', said: ['once'] });
    expect(await engine.resume(undefined)).toMatchObject({ error: 'Line 4, fail: Always.', said: ['once', 'between'] });
    expect(await engine.resume('skip')).toMatchObject({ status: 'completed', said: ['once', 'between', 'end'] });
    await expect(engine.resume(undefined)).rejects.toThrow('wf_1 is completed.');
  });

  test('a loop of 10,000 steps keeps a bounded journal, and writes in proportion to its steps', async () => {
    const measure = async (rounds) => {
      const engine = await newEngine();
      const loop = `{condition: n < ${rounds}, max_iterations: ${rounds}, actions: [increment_variable: n, log: "\${n}"]}`;
      let most = 0;
      engine.state.changes.listen(() => {
        most = Math.max(most, engine.state.table('workflowJournal').size);
      });
      const { steps, said } = await engine.run(`variables: {n: 0}\nworkflow: [while_loop: ${loop}]`);
      const writes = engine.commits.flat();
      const perCommit = (writes.length - 2 * rounds) / engine.commits.length;
      return { steps, most, perCommit, last: said.at(-1), lines: engine.state.table('workflowLog').size };
    };
    const { steps, most, perCommit, last, lines } = await measure(5000);
    expect([steps, last, lines]).toEqual([10_002, '5000', 1000]);
    expect(most).toBeLessThan(20);
    expect(perCommit).toBeLessThan(20);
  });

  test('a passed variable is hidden also when trimmed or in JSON, and no text can pose as its stand-in', async () => {
    const env = { KEY: 'made-up\n"s3cret"\n' };
    const first = await newEngine({ env });
    const source = `workflow:
      - set_var: {name: a, value: "\\ufdd00\\ufdd1"}
      - set_var: {name: b, value: "\${env.KEY.trim()}"}
      - wait: 0
      - log: "\${a.length} \${b.length} \${b} \${env}"`;
    const said = ['3 16 *** {"KEY":"***"}'];
    expect((await first.run(source)).said).toEqual(said);
    expect(JSON.stringify(first.commits)).not.toContain('s3cret');
    const upTo = first.commits.findIndex((writes) => writes.some(({ key }) => key.endsWith('/vars/b')));
    const second = await newEngine({ env, earlier: first.commits.slice(0, upTo + 1) });
    expect((await second.goOn()).said).toEqual(said);
  });

  test('a passed variable is in no record, and is back after a crash', async () => {
    const env = { TOKEN: 'made-up-s3cret' };
    const first = await newEngine({ env });
    const source =
      'workflow: [set_var: {name: a, value: "x${env.TOKEN}"}, wait: 0, log: "${a} ${a.length} ${env.HOME}"]';
    expect((await first.run(source)).said).toEqual(['x*** 15 ${env.HOME}']);
    expect(JSON.stringify(first.commits)).not.toContain(env.TOKEN);
    const upTo = first.commits.findIndex((writes) => writes.some(({ key }) => key.endsWith('/vars/a')));
    const second = await newEngine({ env, earlier: first.commits.slice(0, upTo + 1) });
    expect((await second.goOn()).said).toEqual(['x*** 15 ${env.HOME}']);
  });
});
