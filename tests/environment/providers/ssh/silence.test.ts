import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import ssh2 from 'ssh2';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sshTransport } from '../../../../src/environment/providers/ssh/transport.ts';
import { Failure } from '../../../../src/platform/failure.ts';
import { takeHangLimitFrom } from '../../../../src/platform/hang-limit.ts';
import { sshdProgram } from '../../../bed/components.ts';
import { startSshd } from './sshd.ts';

takeHangLimitFrom(() => 3);

function runOn(target) {
  const transport = sshTransport(async () => target);
  onTestFinished(() => transport.drop({}));
  return (script, options) => transport.run({}, ['sh', '-c', script], options).catch((error) => error);
}

describe.skipIf(!sshdProgram)('over SSH', () => {
  test('a command may run for as long as it prints, and no longer', async () => {
    const run = runOn((await startSshd()).target);
    expect(await Promise.all([run('for i in 1 2 3 4 5; do echo; sleep 1; done'), run('sleep 10')])).toMatchObject([
      { code: 0 },
      { code: 'timeout', message: expect.stringMatching(/127.0.0.1.* was silent for 3 s/) },
    ]);
  });

  test('a server that logs in and then opens no session is named, and a signal does not wait for it', async () => {
    const { target, hostKey } = await startSshd();
    const server = new ssh2.Server({ hostKeys: [readFileSync(hostKey.file)] }, (client) => {
      client
        .on('authentication', (attempt) => attempt.accept())
        .on('session', () => {})
        .on('error', () => {});
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const run = runOn({ ...target, port: server.address().port });
    const [own, reason] = [new AbortController(), new Failure('cancelled', 'It was called off.', 'Nothing.')];
    const calls = [run('true'), run('true', { signal: own.signal })];
    own.abort(reason);
    expect(await Promise.all(calls)).toMatchObject([
      { code: 'unreachable', message: expect.stringContaining('it opened no session in 3 s') },
      reason,
    ]);
  });
});
