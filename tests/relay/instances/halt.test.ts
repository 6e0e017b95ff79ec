import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { diskFull } from '../../../src/platform/failure.ts';
import { hasTmux } from '../../bed/components.ts';
import { occurrences } from '../../world/fixture.ts';
import { eventually } from '../../world/world.ts';
import { bareRelay } from '../bare-relay.ts';

const STOPPED = { activity: 'dead', ending: 'stopped' };
const failureOf = (call) =>
  call.then(
    () => undefined,
    ({ code }) => code,
  );

describe.skipIf(!hasTmux)('a halt', () => {
  test('pre-empts launches, and ends dozens that ignore SIGTERM', async ({ onTestFinished }) => {
    const relay = await bareRelay(onTestFinished);
    relay.useScript(`trap '' TERM HUP; exec sleep 600`);
    const ids = Array.from({ length: 30 }, (_, index) => `spec_${index}`);
    const launches = [...ids, 'spec_0'].map((id) => failureOf(relay.launch(id)));
    const sleepers = () => relay.processes().filter(({ args }) => args[0] === 'sleep');
    await eventually(() => sleepers().length === ids.length);

    const halts = Promise.all(ids.map((instanceId) => relay.call('halt', { instanceId })));
    expect(new Set(await Promise.all(launches))).toEqual(new Set(['cancelled']));
    await halts;
    expect(sleepers()).toEqual([]);
    for (const id of ids) expect(relay.stateOf(id)).toMatchObject(STOPPED);
  });

  test('leaves no process of a launch, at whatever moment of it it comes', async ({ onTestFinished }) => {
    const relay = await bareRelay(onTestFinished);
    relay.useScript(`trap '' HUP; exec sleep 600`);
    for (let pings = 0; pings < 40; pings += 2) {
      const launch = failureOf(relay.launch('a'));
      for (let count = 0; count < pings; count++) await relay.call('ping');
      await relay.call('halt', { instanceId: 'a' });
      expect([await launch, relay.processesOf('a')]).toEqual(['cancelled', []]);
    }
    await relay.call('startTmux');
    expect(relay.processesOf('a')).toEqual([]);
  });

  test('ends a process that has shed its mark', async ({ onTestFinished }) => {
    const relay = await bareRelay(onTestFinished);
    relay.useScript(`trap '' HUP; exec env -i HOME="$HOME" INSTANCE="$INSTANCE" sleep 600`);
    const launch = failureOf(relay.launch('a'));
    await eventually(() => relay.processesOf('a')[0]?.args[0] === 'sleep');
    await relay.call('halt', { instanceId: 'a' });
    expect([await launch, relay.processesOf('a')]).toEqual(['cancelled', []]);
  });

  test('needs neither tmux nor a hub that stores, and what tmux does late starts nothing', async ({
    onTestFinished,
  }) => {
    const relay = await bareRelay(onTestFinished);
    await relay.launch('a');
    const server = relay.tmuxServer().pid;
    process.kill(server, 'SIGSTOP');
    process.kill(relay.processesOf('a')[0].pid, 'SIGSTOP');
    const message = { instanceId: 'a', messageId: 'msg_0123456789ab', from: 'operator', text: 'The task.' };
    const waiting = [relay.call('deliver', message), relay.launch('b')].map(failureOf);
    await relay.call('halt', { instanceId: 'a' });
    expect([relay.processesOf('a'), relay.stateOf('a')]).toMatchObject([[], STOPPED]);
    const { takeEvents } = relay.hub;
    relay.hub.takeEvents = () => Promise.reject(diskFull('the store'));
    await relay.call('halt', { instanceId: 'b' });
    await relay.call('forget', { instanceId: 'b' });
    relay.hub.takeEvents = takeEvents;
    expect(await Promise.all(waiting)).toEqual(['cancelled', 'cancelled']);

    // Had any of this waited for tmux, that would have been replaced by now.
    expect(relay.tmuxServer().pid).toBe(server);
    process.kill(server, 'SIGCONT');
    await relay.launch('a');
    expect([relay.processesOf('b'), existsSync(join(relay.folder, 'instances', 'b'))]).toEqual([[], false]);
    expect(await relay.call('deliver', message)).toEqual({ delivery: 'delivered' });
    await relay.model.untilHeard('operator', 'The task.');
    expect(occurrences(relay.model.heard('operator'), 'The task.')).toBe(1);
  });

  test('reaches a new relay that meets a frozen tmux, and so does a shutdown', async ({ onTestFinished }) => {
    const relay = await bareRelay(onTestFinished);
    await Promise.all([relay.launch('a'), relay.launch('b')]);
    process.kill(relay.tmuxServer().pid, 'SIGSTOP');
    const { link } = await relay.connection.relay();
    process.kill(relay.relays()[0].pid, 'SIGKILL');
    await link.closed;

    await relay.call('halt', { instanceId: 'a' });
    expect([relay.processesOf('a').length, relay.processesOf('b').length]).toEqual([0, 1]);
    await relay.call('shutDown');
    await relay.connection.close();
    await eventually(() => relay.processes().length === 0);
    expect(readFileSync(join(relay.folder, 'relay.log'), 'utf8')).not.toContain('did not answer');
  });
});
