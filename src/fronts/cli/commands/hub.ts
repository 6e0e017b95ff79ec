import { watch } from 'node:fs';
import type { Command } from 'commander';
import { readIfPresent } from '../../../platform/files/private-file.ts';
import { findHome } from '../../../state/settings/home.ts';
import type { Session } from '../../client/session.ts';
import { dataCommand, parseCount, plainCommand } from '../arguments.ts';
import { stopAnyHub } from '../hub-process.ts';
import { print, printJson, sanitize } from '../output.ts';
import { withProgress } from '../progress.ts';
import { addHubService } from './hub-service.ts';
import { printHubStatus } from './hub-status.ts';

/** From the start of this process. `hub stop` answers within 10 s. */
const ANSWER_BY_MS = 8000;

export function addHub(program: Command, session: Session): void {
  const hub = plainCommand(
    program,
    'hub',
    'look after the process that keeps the state',
    'hub status',
    'hub logs --follow',
  );

  dataCommand(hub, 'status', 'say whether the hub runs, without starting it', 'hub status').action(printHubStatus);

  dataCommand(hub, 'stop', 'stop the hub; instances go on, and their calls wait for the next', 'hub stop').action(
    async ({ json }) => {
      const timeoutMs = ANSWER_BY_MS - performance.now();
      const stopped = await withProgress('Stopping the hub', () => stopAnyHub(session, process.env, timeoutMs));
      if (json) printJson({ stopped: stopped !== undefined, ...(stopped?.wasKilled && { killed: stopped.pid }) });
      else if (stopped?.wasKilled)
        print(`The hub, process ${stopped.pid}, did not answer and was killed. Instances go on.`);
      else print(stopped ? 'The hub has stopped.' : 'The hub is not running.');
    },
  );

  addHubService(hub, session);

  plainCommand(hub, 'logs', "print the end of the hub's log", 'hub logs -n 200')
    .option('-n, --lines <count>', 'how many lines', parseCount, 50)
    .option('-f, --follow', 'keep printing as it grows')
    .action(({ lines, follow }) => printLog(lines, follow));
}

async function printLog(lines: number, follow: boolean | undefined): Promise<void> {
  const { logFile } = findHome(process.env);
  const text = readIfPresent(logFile);
  if (text === undefined) return print('There is no log yet.');
  process.stdout.write(
    sanitize(
      text
        .split('\n')
        .slice(-lines - 1)
        .join('\n'),
    ),
  );
  if (!follow) return;

  let shown = text;
  watch(logFile, () => {
    const now = readIfPresent(logFile) ?? '';
    process.stdout.write(sanitize(now.startsWith(shown) ? now.slice(shown.length) : now));
    shown = now;
  });
}
