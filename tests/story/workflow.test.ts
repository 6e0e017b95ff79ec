import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageFile } from '../../src/platform/files/package-root.ts';
import { runsIn } from '../automation/workflow/runs.ts';
import { dockerHost } from '../bed/components.ts';
import { newWorld, occurrences } from '../world/fixture.ts';
import { say } from '../world/model.ts';
import { eventually } from '../world/world.ts';

test.skipIf(!dockerHost)(
  'four specialists review side by side, the hub is killed halfway, and one report comes with no step done twice',
  { timeout: 180_000 },
  async () => {
    const asked = [];
    const [held, answers] = [new Map(), new Map()];
    const script = ({ instanceId, entries }) => {
      const heard = entries.map(({ text }) => text).join('\n');
      const aspect = /for one aspect: (\w+)/.exec(heard)?.[1] ?? 'Report';
      asked.push({ instanceId, aspect, messages: occurrences(heard, ' from operator]') });
      if (aspect === 'Report') return say(`All in all: ${heard.match(/\w+ has a flaw/g).join(', ')}.`);
      if (!held.has(aspect)) held.set(aspect, new Promise((resolve) => answers.set(aspect, resolve)));
      return held.get(aspect).then(() => say(`${aspect} has a flaw: "$(x)". REVIEW_DONE`));
    };
    const world = await newWorld({ script });
    const { repository } = world;
    copyFileSync(packageFile('docs', 'examples', 'review.yaml'), join(repository.path, 'review.yaml'));
    const checkout = repository.checkoutState();

    const running = world.cli(['workflow', 'run', 'review.yaml', '--env', 'docker']);
    let shown = '';
    running.stdout.on('data', (chunk) => {
      shown += chunk;
    });
    await eventually(() => answers.size === 4, 'all four are at work at once');
    answers.get('Security')();
    answers.get('Design')();
    await eventually(() => occurrences(shown, 'said REVIEW_DONE') === 2);
    await runsIn(world).killHub();
    answers.get('Performance')();
    answers.get('Tests')();

    const { exitCode, stdout, stderr } = await running;
    expect(exitCode, stdout + stderr).toBe(0);
    expect(['Spawned', 'Prompted', 'said REVIEW_DONE'].map((words) => occurrences(stdout, words))).toEqual([5, 5, 4]);
    // The model's requests go over the link here, so Claude Code asks again for the answers that the hub took with it.
    expect(new Set(asked.map(({ instanceId, aspect }) => `${instanceId} ${aspect}`)).size).toBe(5);
    expect(asked.filter(({ messages }) => messages !== 1)).toEqual([]);

    const report = readFileSync(/^Saved (.*)$/m.exec(stdout)[1], 'utf8');
    expect(report).toContain(
      'All in all: Security has a flaw, Performance has a flaw, Design has a flaw, Tests has a flaw.',
    );
    expect(report).toContain('## Tests\n\nTests has a flaw: "$(x)".\n');
    expect(repository.git('show', `${/branch (tmux-claude\/wf_\w+)/.exec(stdout)[1]}:review.md`)).toBe(
      report.trimEnd(),
    );
    expect(repository.checkoutState()).toEqual(checkout);
    expect(await world.call('env_list')).toEqual({ environments: [] });
  },
);
