import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { story } from '../../../src/fronts/demo/story.ts';
import { listenOnLoopback } from '../../../src/protocol/link/socket.ts';

/** The three-level story, which does not get past its first step before `begin` is called. */
export function heldStory() {
  let begin, reach;
  const begun = new Promise((resolve) => {
    begin = resolve;
  });
  const reached = new Promise((resolve) => {
    reach = resolve;
  });
  const script = (conversation) => {
    reach();
    return begun.then(() => story(conversation));
  };
  return { begin, reached, script };
}

export async function startWebhook() {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push(await json(request));
    response.end();
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  onTestFinished(() => server.close().closeAllConnections());
  return { url, posts };
}

/** What the operator finds in the morning. */
export async function expectOutcome(world) {
  const { stdout } = await world.cli(['ls']);
  expect(stdout).toMatch(/^exec_1 .* done +\+5 +\w+ \(unattended\)/m);
  expect(stdout).toMatch(/^ {3}└─ spec_1_1_2 /m);
  await world.settle('exec_1');
  const { git } = world.repository;
  expect(git('ls-tree', '--name-only', 'tmux-claude/exec_1')).toBe('README.md\nfarewell.js\ngreet.js');
  for (const id of ['mgr_1_1', 'spec_1_1_1', 'spec_1_1_2'])
    git('merge-base', '--is-ancestor', `tmux-claude/${id}`, 'tmux-claude/exec_1');

  const types = ['instance.spawned', 'instance.finished', 'hierarchy.finished'];
  const { events } = await world.call('events', { cursor: 0, types });
  expect(events.map(({ type, instanceId }) => `${type} ${instanceId}`)).toEqual([
    ...['exec_1', 'mgr_1_1', 'spec_1_1_1', 'spec_1_1_2'].map((id) => `instance.spawned ${id}`),
    ...['instance.finished mgr_1_1', 'instance.finished exec_1', 'hierarchy.finished exec_1'],
  ]);
  const usage = await world.call('usage');
  expect(usage.instances.filter(({ replies }) => replies > 0)).toHaveLength(4);
  return stdout;
}
