import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { chosenEngine } from '../../environment/providers/docker/chosen-engine.ts';
import { findEngine } from '../../environment/providers/docker/discovery.ts';
import { Git, identityVariables } from '../../git/git.ts';
import { host } from '../../platform/commands.ts';
import { packageFile } from '../../platform/files/package-root.ts';
import { findHome } from '../../state/settings/home.ts';
import { loadSettings } from '../../state/settings/settings.ts';
import { clientVariables } from '../../state/settings/variables.ts';
import { startScriptedModel } from './scripted-model.ts';
import { STORY_PERMISSIONS, story } from './story.ts';

/** All that the demo runs on: a scratch repository, home and hub, a made-up key and the scripted model. */
export async function createSandbox(user: NodeJS.ProcessEnv) {
  const { imageBuild } = await loadSettings({ home: findHome(user), variables: {} });
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'tmux-claude-demo-')));
  const [repository, home] = [join(folder, 'project'), join(folder, 'home')];
  mkdirSync(join(repository, '.claude'), { recursive: true });
  mkdirSync(home);
  writeFileSync(join(home, 'config.yaml'), JSON.stringify({ imageBuild }));
  writeFileSync(join(repository, 'README.md'), '# Pleasantries\n');
  writeFileSync(
    join(repository, '.claude', 'settings.json'),
    JSON.stringify({ permissions: { allow: STORY_PERMISSIONS } }),
  );

  const git = new Git(host, repository, identityVariables({ name: 'tmux-claude', email: 'tmux-claude@localhost' }));
  await git.run(['init', '--quiet', '--initial-branch=main']);
  await git.run(['add', '--all', '--force']);
  await git.run(['commit', '--quiet', '--message=Start the project']);

  const model = await startScriptedModel(story);
  const variables: NodeJS.ProcessEnv = {
    // In a checkout of this package, the Claude Code that it is tested with comes first.
    PATH: [packageFile('node_modules', '.bin'), user.PATH].join(delimiter),
    HOME: home,
    TMUX_CLAUDE_HOME: home,
    XDG_RUNTIME_DIR: user.XDG_RUNTIME_DIR,
    ...(await engineVariables(clientVariables(user))),
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_API_KEY: 'sk-ant-api00-made-up-for-the-scripted-model',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
  };
  const cleanUp = (keepRepository: boolean) => {
    model.close();
    rmSync(keepRepository ? home : folder, { recursive: true, force: true });
  };
  return { repository, git, variables, cleanUp };
}

/** Under its scratch home the demo would miss a socket in the user's own. What fails here, `up` reports. */
async function engineVariables(user: Record<string, string>): Promise<Record<string, string>> {
  const search = async () => ((await chosenEngine(user)) ? undefined : findEngine(user));
  const engine = await search().catch(() => undefined);
  return {
    DOCKER_CONFIG: join(user.HOME ?? homedir(), '.docker'),
    ...Object.fromEntries(Object.entries(user).filter(([name]) => name.startsWith('DOCKER_'))),
    ...(engine && { DOCKER_HOST: engine.endpoint }),
  };
}
