#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { build } from '../contract/build.ts';
import { errnoOf, toFailure } from '../contract/failure.ts';
import { addBudget } from './commands/budget.ts';
import { addCompletion } from './commands/completion.ts';
import { addConversation } from './commands/conversation.ts';
import { addDemo } from './commands/demo.ts';
import { addEnv, addImage } from './commands/env.ts';
import { addEvents } from './commands/events.ts';
import { addForward } from './commands/forward.ts';
import { addFronts } from './commands/fronts.ts';
import { addHub } from './commands/hub.ts';
import { addInit } from './commands/init.ts';
import { addInstall } from './commands/install.ts';
import { addLifecycle } from './commands/lifecycle.ts';
import { addLs } from './commands/ls.ts';
import { addNetwork } from './commands/network.ts';
import { addPause } from './commands/pause.ts';
import { addReview } from './commands/review.ts';
import { addSetup } from './commands/setup.ts';
import { addUp } from './commands/up.ts';
import { addUsage } from './commands/usage.ts';
import { addVm } from './commands/vm.ts';
import { printFailure, printJson } from './output.ts';
import { Session } from './session.ts';

const USAGE_ERROR = 2;

const EXAMPLES = `
Examples:
  tmux-claude demo                      see it work, with no account
  tmux-claude login                     use your Claude subscription
  tmux-claude up "Add tests" --wait     the result arrives as a git branch`;

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error) => process.exit(errnoOf(error) === 'EPIPE' ? 0 : 1));

// After a hang-up there is no terminal, and the work must still be saved.
process.stderr.on('error', () => {});

const program = new Command('tmux-claude')
  .description('Run hierarchies of Claude Code instances in tmux, inside Docker containers.')
  .version(build.version)
  .showHelpAfterError('Add --help to see what it takes.')
  .addHelpText('after', EXAMPLES)
  .exitOverride();
let wantsJson = false;
program.hook('preAction', (_program, command) => {
  wantsJson = command.opts().json === true;
});

let session: Session | undefined;
try {
  session = new Session();
  for (const add of [
    addUp,
    addLs,
    addEvents,
    addConversation,
    addLifecycle,
    addPause,
    addUsage,
    addBudget,
    addReview,
    addEnv,
    addForward,
    addNetwork,
    addImage,
    addVm,
    addHub,
    addInit,
    addSetup,
    addInstall,
    addCompletion,
    addDemo,
    addFronts,
  ]) {
    add(program, session);
  }
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : USAGE_ERROR;
  else {
    const failure = toFailure(error);
    printFailure(failure);
    if (wantsJson) printJson({ success: false, error: failure.advice, code: failure.code });
    process.exitCode ||= 1;
  }
} finally {
  await session?.client.close();
}
