import { spawn } from 'node:child_process';
import { type Command, InvalidArgumentError } from 'commander';
import type { Session } from '../../client/session.ts';
import { plainCommand } from '../arguments.ts';
import { print, printRemark } from '../output.ts';

export function addDashboard(program: Command, session: Session): void {
  plainCommand(
    program,
    'dashboard',
    'see and steer every hierarchy from a live page',
    'dashboard',
    'dashboard --port 8080 --no-open',
  )
    .option('--port <port>', 'the port on 127.0.0.1; 0 for any (default: 7420, or any if that is taken)', parsePort)
    .option('--no-open', 'print the address, and open no browser')
    .action(async ({ port, open }) => {
      // This starts the hub, and fails for anyone but the operator.
      await session.call('hub_status', {});
      const { startDashboard } = await import('../../dashboard/server.ts');
      const dashboard = await startDashboard(process.env, process.cwd(), port);
      const stopped = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
      print(dashboard.url);
      printRemark('Whoever has this address can steer your instances. Ctrl-C ends the dashboard; they go on.', 'dim');
      if (open) openBrowser(dashboard.oneTimeUrl());
      await stopped;
      await dashboard.close();
    });
}

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Use a number up to 65535.');
  return Number(text);
}

function openBrowser(url: string): void {
  const opener = process.env.BROWSER || (process.platform === 'darwin' ? 'open' : 'xdg-open');
  const complain = () => printRemark('No browser could be opened. Open the address yourself.');
  spawn(opener, [url], { stdio: 'ignore', detached: true })
    .on('error', complain)
    .on('exit', (code) => code && complain())
    .unref();
}
