import { devImageTag } from '../../../src/environment/providers/docker/recipe.ts';
import { createWorld } from '../../world/world.ts';
import { engine } from '../providers/docker/fixture.ts';

export const DEV_IMAGE = devImageTag();

/** A world with several projects, which takes the package caches of its containers with it. */
export async function projectWorld(options = {}) {
  const world = await createWorld({ environment: 'docker', ...options });
  let count = 0;
  const { close } = world;
  return Object.assign(world, {
    project: (files) =>
      world
        .folder(`project-${++count}`)
        .init()
        .commit({ 'README.md': '# A project\n', ...files }),

    /** Runs `up`, which must succeed, and resolves with what it printed. */
    async up(project, args = [], env = {}) {
      const { exitCode, stdout, stderr } = await world.cli(['up', '--json', ...args], { cwd: project.path, env });
      if (exitCode !== 0) throw new Error(stderr);
      const spawned = JSON.parse(stdout);
      return { ...spawned, id: spawned.instanceId, said: spawned.notices.join('\n'), progress: stderr };
    },

    async storeId() {
      const { storeId } = await world.call('hub_status');
      return storeId;
    },

    inspect: async (name) => engine.docker.getContainer(`tmux-claude-${await world.storeId()}-${name}`).inspect(),

    async close() {
      const label = [`tmux-claude.store=${await world.storeId()}`];
      await close();
      if (world.env.TMUX_CLAUDE_ENVIRONMENT === 'local') return;
      for (const { Name } of (await engine.docker.listVolumes({ filters: { label } })).Volumes ?? [])
        await engine.docker.getVolume(Name).remove();
    },
  });
}

export const devcontainer = (config) => ({ '.devcontainer/devcontainer.json': JSON.stringify(config, null, 2) });

/** A `${…}` variable of a devcontainer. */
export const variable = (name) => `\${${name}}`;
