import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { poll } from '../../../platform/async/poll.ts';
import { Failure } from '../../../platform/failure.ts';
import { findHome } from '../../../state/settings/home.ts';
import { locateStore } from '../../../state/store/location.ts';
import type { Session } from '../../client/session.ts';
import { dataCommand } from '../arguments.ts';
import { isHubRunning, requireOperator, stopAnyHub } from '../hub-process.ts';
import { print, printJson, printNotices, sanitize } from '../output.ts';
import { withProgress } from '../progress.ts';

const START_MS = 60_000;

export function addHubService(hub: Command, session: Session): void {
  dataCommand(hub, 'install', 'have launchd or systemd start the hub at login', 'hub install', 'hub install --dry-run')
    .option('--dry-run', 'print the unit file, and change nothing')
    .action(async ({ dryRun, json }) => {
      requireOperator();
      const { register, unitFor } = await import('../../../hub/supervision/register-service.ts');
      const unit = unitFor(process.env);
      const { manager, file } = unit;
      if (dryRun) {
        const { setting, name, kind } = locateStore(findHome(process.env), process.env);
        const shown =
          kind === 'redis' && setting !== name ? unitFor({ ...process.env, TMUX_CLAUDE_STORE: name }) : unit;
        return json ? printJson({ manager, file, text: shown.text }) : print(shown.text.trimEnd());
      }
      await withProgress(`Registering the hub with ${manager}`, async () => {
        const wasRunning = await stopAnyHub(session);
        await register(unit, process.env).catch(async (error) => {
          if (wasRunning) await session.call('hub_status', {});
          throw error;
        });
        if (await poll(isHubRunning, START_MS)) return;
        throw new Failure(
          'startup_failed',
          `${manager} has ${file}, but no hub has started.`,
          'See `tmux-claude hub logs`.',
        );
      });
      const notices =
        manager === 'systemd' ? ['To have it run while you are logged out too: loginctl enable-linger'] : [];
      if (json) return printJson({ manager, file, notices });
      print(`The hub runs under ${manager}, and starts at login. Its unit is ${sanitize(file)}.`);
      printNotices(notices);
    });

  dataCommand(hub, 'uninstall', 'undo `hub install`', 'hub uninstall').action(async ({ json }) => {
    requireOperator();
    const { unitFor, unregister } = await import('../../../hub/supervision/register-service.ts');
    const unit = unitFor(process.env);
    const removed = existsSync(unit.file);
    const wasRunning = await isHubRunning();
    const notices = removed ? await withProgress('Removing the service', () => unregister(unit)) : [];
    // The manager has stopped its hub, and work may be under way.
    if (removed && wasRunning) await stopAnyHub(session).then(() => session.call('hub_status', {}));
    if (json) return printJson({ removed, file: unit.file, notices });
    printNotices(notices);
    print(removed ? `Removed ${sanitize(unit.file)}. The hub no longer starts at login.` : 'The hub is not installed.');
  });
}
