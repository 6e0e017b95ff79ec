import { isServing, privateHost, startPrivateEngine } from './private-engine.mjs';
import { hasProgram, isRoot, requireProgram } from './system-packages.mjs';

/** The engine for the tests, with `stop` if this run started it. */
export async function openTestEngine({ findEngine }, { serving, signal }) {
  const at = (DOCKER_HOST) => findEngine({ DOCKER_HOST });
  const answers = () => at(privateHost).catch(() => undefined);
  const usersOwn = async () => {
    const engine = await findEngine(process.env).catch((error) => {
      if (!isRoot) throw error;
    });
    return engine?.endpoint.startsWith('unix://') ? engine : undefined;
  };

  if (process.env.TEST_DOCKER_HOST) return { engine: await at(process.env.TEST_DOCKER_HOST) };
  if (isServing()) return { engine: await at(privateHost) };
  let engine = await usersOwn();
  if (!engine && !hasProgram('dockerd')) {
    await requireProgram('dockerd', 'docker.io', signal);
    // Under systemd, the package starts an engine.
    engine = await usersOwn();
  }
  if (engine) return { engine };
  if (!isRoot) throw new Error('no Docker engine answers on a Unix socket, and only root can start one.');
  const stop = await startPrivateEngine({ serving, signal, answers });
  return { engine: await at(privateHost), stop };
}
