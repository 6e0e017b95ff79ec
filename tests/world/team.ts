import { newWorld } from './fixture.ts';

export const LINES = Array.from({ length: 20 }, (_, index) => `line ${index + 1}\n`).join('');

/** A shell script that replaces one line of shared.txt. */
export const edit = (line, text) => `sed '${line}s/.*/${text}/' shared.txt > next && mv next shared.txt`;
export const commit = (subject = 'Work') => `git add -A && git commit -qm '${subject}'`;

/** A manager with idle specialists, light ones by default, in a repository with a file of twenty lines. */
export async function team(specialists, { check = undefined, ...options } = {}) {
  const world = await newWorld({ light: true, ...options });
  world.repository.commit({ 'shared.txt': LINES, ...(check && { 'tmux-claude.yaml': JSON.stringify({ check }) }) });
  await world.spawn({ role: 'manager' });
  for (let count = 0; count < specialists; count++) await world.spawn({ role: 'specialist', parentId: 'mgr_1_1' });
  return world;
}

export const tipOf = (world, id = 'mgr_1_1') => world.sh(id, 'git rev-parse HEAD');
