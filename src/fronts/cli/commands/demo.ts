import { type Command, Option } from 'commander';
import { toFailure } from '../../../platform/failure.ts';
import { shorten } from '../../../platform/shorten.ts';
import { type EnvironmentKind, plainKinds } from '../../../protocol/vocabulary.ts';
import { Session } from '../../client/session.ts';
import { plainCommand } from '../arguments.ts';
import { stopAnyHub } from '../hub-process.ts';
import { oneLine, paint, print } from '../output.ts';
import { printTree } from './ls.ts';
import { up } from './up.ts';

const TIMEOUT_SECONDS = 180;

export function addDemo(program: Command): void {
  plainCommand(
    program,
    'demo',
    'watch a hierarchy work, on a scripted model and with no account',
    'demo',
    'demo --env local',
  )
    .addOption(new Option('--env <kind>', 'default: docker if it can be had, else local').choices(plainKinds))
    .action(async ({ env }) => {
      process.exitCode = await demo(env);
    });
}

async function demo(named: EnvironmentKind | undefined): Promise<number> {
  const [{ createSandbox }, { STORY_TASK }] = await Promise.all([
    import('../../demo/sandbox.ts'),
    import('../../demo/story.ts'),
  ]);
  print(
    `${paint('bold', 'The model in this demo is SCRIPTED.')} It needs no account and costs nothing; tmux, git and Claude Code are real.`,
  );
  const { repository, git, variables, cleanUp } = await createSandbox(process.env);
  const session = new Session(variables, repository);
  const runIn = (env: EnvironmentKind) => {
    print(`\n${paint('cyan', `$ tmux-claude up "${STORY_TASK}" --env ${env} --wait`)}`);
    return up(session, STORY_TASK, { env, timeout: TIMEOUT_SECONDS, withoutHints: true });
  };

  let exitCode = 1;
  try {
    exitCode = await runIn(named ?? 'docker').catch((error) => {
      const { code, message } = toFailure(error);
      if (named || (code !== 'engine_unavailable' && code !== 'image_unavailable')) throw error;
      print(`Docker cannot be used: ${shorten(oneLine(message), 300)}\nThe demo runs on this machine (local) instead.`);
      return runIn('local');
    });
    if (exitCode !== 0) return exitCode;
    print(`\n${paint('cyan', '$ tmux-claude ls')}`);
    printTree((await session.call('list', {})).instances);
    print(`\n${paint('cyan', '$ git log --graph --oneline tmux-claude/exec_1')}`);
    print(await git.run(['log', '--graph', '--oneline', 'tmux-claude/exec_1']));
    print(`\nThe scratch repository stays in ${repository}; all else is removed.`);
    print('For a real task, run this in your own repository: tmux-claude login, then tmux-claude up "task" --wait');
    return 0;
  } finally {
    for (const { name } of (await session.call('env_list', {})).environments)
      await session.call('env_remove', { name, force: true });
    await stopAnyHub(session, variables);
    await session.client.close();
    cleanUp(exitCode === 0);
  }
}
