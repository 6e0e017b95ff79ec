import type { Command } from 'commander';
import type { Session } from '../../client/session.ts';
import { dataCommand } from '../arguments.ts';
import { paint, print, printJson, printNotices } from '../output.ts';
import { withProgress } from '../progress.ts';
import { onlyRoot } from '../roots.ts';

export function addPause(program: Command, session: Session): void {
  dataCommand(program, 'pause [id]', 'stop a hierarchy and its container or VM, and keep all', 'pause exec_1')
    .option('--hold', 'let no message wake it')
    .action(async (id, { json, hold }) => {
      const instanceId = id ?? (await onlyRoot(session));
      const result = await withProgress(`Pausing ${instanceId}`, () => session.call('pause', { instanceId, hold }));
      if (json) return printJson(result);
      printNotices(result.notices);
      print(
        `Paused ${result.paused.join(', ')}.${result.environmentStopped ? ` ${result.environment} is stopped.` : ''}`,
      );
      print(paint('dim', `Next: tmux-claude resume ${instanceId}`));
    });

  dataCommand(program, 'resume [id]', 'bring a paused hierarchy back', 'resume exec_1').action(async (id, { json }) => {
    const instanceId = id ?? (await onlyRoot(session));
    const result = await withProgress(`Resuming ${instanceId}`, () => session.call('resume', { instanceId }));
    if (json) return printJson(result);
    print(result.resumed.length > 0 ? `Back: ${result.resumed.join(', ')}.` : `${instanceId} is already running.`);
  });

  dataCommand(program, 'reauth [id]', 'give a running hierarchy your present credential', 'reauth exec_1').action(
    async (id, { json }) => {
      const result = await session.call('reauth', { instanceId: id ?? (await onlyRoot(session)) });
      if (json) return printJson(result);
      printNotices(result.notices);
      print(`${result.hierarchyId} now uses ${result.credential}. Each instance takes it up between turns.`);
    },
  );
}
