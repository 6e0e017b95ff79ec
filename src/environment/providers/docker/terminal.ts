import { Transform, type TransformCallback } from 'node:stream';
import type Docker from 'dockerode';
import type { RemoteTerminal, TerminalSize } from '../provider.ts';
import { ask, type Connection, tolerate } from './engine.ts';
import { startExec } from './exec.ts';
import { runProcess } from './process.ts';

/** Engines before API 1.42 take no initial size, and none tells the process id inside the container. */
const PRELUDE = 'stty rows "$1" cols "$2" 2>/dev/null; shift 2; printf "%s;" $$; exec "$@"';

/** Detaching cannot be turned off, and the default keys would hold back every Ctrl-P. */
const UNLIKELY_KEYS = 'ctrl-^,ctrl-],ctrl-^,ctrl-],ctrl-^';

export async function openTerminal(
  engine: Connection,
  container: Docker.Container,
  command: string[],
  size: TerminalSize,
): Promise<RemoteTerminal> {
  const output = new AfterPrelude();
  const started = new Promise((resolve) => output.once('started', resolve));
  const options: Docker.ExecCreateOptions = {
    Cmd: ['/bin/sh', '-c', PRELUDE, 'sh', String(size.rows), String(size.columns), ...command],
    Env: ['TERM=xterm-256color', 'LANG=C.UTF-8'],
    Tty: true,
    ConsoleSize: [size.rows, size.columns],
    DetachKeys: UNLIKELY_KEYS,
  };
  const { exec, input, exitCode, disconnect } = await startExec(engine, container, options, output);
  // Input that came sooner would be echoed into the prelude's output, and a resize would be undone.
  await ask(engine, () => Promise.race([started, exitCode])).catch((error: unknown) => {
    disconnect();
    throw error;
  });

  // The engine keeps a terminal open when its client goes, so a tmux client would stay attached for ever.
  const hangUp = async () => {
    const { Running } = await ask(engine, (abortSignal) => exec.inspect({ abortSignal }));
    if (Running && output.pid) await runProcess(engine, container, ['sh', '-c', 'kill -HUP "$0"', output.pid]);
  };
  const exited = exitCode.then(async (code) => {
    if (code === null) await hangUp().catch(() => {});
    return code;
  });
  const resize = async ({ columns, rows }: TerminalSize) => {
    // Engines differ in how they say that the process has just ended.
    await ask(engine, (abortSignal) => exec.resize({ w: columns, h: rows, abortSignal })).catch(
      tolerate(400, 404, 409, 500),
    );
  };
  return { input, output, resize, exited, disconnect };
}

/** Takes the process id that the prelude prints off the front of the output. */
class AfterPrelude extends Transform {
  pid: string | undefined;
  #held: Buffer | undefined = Buffer.alloc(0);

  override _transform(chunk: Buffer, _encoding: BufferEncoding, done: TransformCallback): void {
    let bytes = chunk;
    if (this.#held) {
      bytes = this.#held = Buffer.concat([this.#held, chunk]);
      const start = bytes.toString('latin1', 0, 16);
      if (/^\d{0,15}$/.test(start)) {
        done();
        return;
      }
      this.pid = /^(\d+);/.exec(start)?.[1];
      if (this.pid) bytes = bytes.subarray(this.pid.length + 1);
      this.#held = undefined;
      this.emit('started');
    }
    done(null, bytes.length > 0 ? bytes : undefined);
  }
}
