import type Docker from 'dockerode';
import { Failure } from '../../../platform/failure.ts';
import { RELAY_FOLDER } from './container-spec.ts';
import { ask, type Connection } from './engine.ts';
import type { Image } from './image.ts';
import { runProcess } from './process.ts';

const CHECK = `
  command -v node >/dev/null || { echo no-node; exit; }
  [ "$(id -u)" != 0 ] || { echo root; exit; }
  [ -w "$0" ] || { [ ! -e "$0" ] && [ -w "$(dirname "$0")" ]; } || { echo no-folder; exit; }
  echo fit`;

const fitImages = new Set<string>();

/** Whether the relay can run in this image, which is asked once per image and user. The relay checks the rest. */
export async function checkImage(
  engine: Connection,
  container: Docker.Container,
  image: Image,
  user: string | undefined,
): Promise<void> {
  const key = `${image.id} ${user}`;
  if (fitImages.has(key)) return;
  const verdict = await runProcess(engine, container, ['/bin/sh', '-c', CHECK, RELAY_FOLDER]).then(
    ({ stdout }) => stdout.trim(),
    async (error: unknown) => {
      const { State } = await ask(engine, (abortSignal) => container.inspect({ abortSignal }));
      if (State.Running) throw error;
      return '';
    },
  );
  if (verdict !== 'fit') throw unfit(image.name, verdict);
  fitImages.add(key);
}

function unfit(image: string, verdict: string): Failure {
  const failure = (code: 'missing_tool' | 'startup_failed', problem: string, remedy: string) =>
    new Failure(code, `The image ${image} ${problem}.`, `${remedy}, or leave out --image to use the Claude dev image.`);
  switch (verdict) {
    case 'no-node':
      return failure('missing_tool', 'has no node on its PATH', 'Install Node 20 or later in it');
    case 'root':
      return failure('startup_failed', 'has a USER with uid 0', 'Give it an ordinary user');
    case 'no-folder':
      return failure('startup_failed', `does not let its user write to ${RELAY_FOLDER}`, 'Give /var/tmp mode 1777');
    default:
      return failure(
        'startup_failed',
        'cannot run /bin/sh',
        "Use one that has a shell and suits the engine's processor",
      );
  }
}
