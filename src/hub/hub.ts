import { setMaxListeners } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { Schedules } from '../automation/schedule/schedules.ts';
import type { CallOperation } from '../automation/workflow/engine/run.ts';
import { Workflows } from '../automation/workflow/workflows.ts';
import { relayBundle } from '../environment/connect.ts';
import { keepHistory } from '../hierarchy/history/history.ts';
import { startRecovery } from '../hierarchy/recovery/recovery.ts';
import { abandon } from '../hierarchy/spawning/spawn.ts';
import { watchUsage } from '../hierarchy/usage/watch.ts';
import { Failure, toFailure } from '../platform/failure.ts';
import { Link, type Serve } from '../protocol/link/link.ts';
import { listenPrivately } from '../protocol/link/socket.ts';
import type { Home } from '../state/settings/home.ts';
import { hubSocket } from '../state/settings/home.ts';
import { State } from '../state/store/state.ts';
import type { Store } from '../state/store/store.ts';
import { FIRST_CONTACT_MS, serveClients } from './client-calls.ts';
import { Deputies } from './deputy/host/deputies.ts';
import { delegator } from './deputy/host/hand-over.ts';
import { deputyBundle } from './deputy/host/install.ts';
import { lostDeputies } from './deputy/host/lost.ts';
import { router } from './deputy/routing/router.ts';
import { Dispatcher } from './dispatcher.ts';
import { keepAwake } from './keep-awake.ts';
import { serveLink } from './link-calls.ts';
import type { HubParts } from './operations/operation.ts';
import { operatorCall } from './operator-call.ts';
import { createServices, type Services } from './services.ts';
import { forgetSuccessor } from './supervision/hub-program.ts';
import { createTeamwork } from './teamwork.ts';

const DRAIN_MS = 60_000;

export interface HubOptions {
  store: Store;
  /** Given where the hub is a deputy. */
  serveHost?(parts: HubParts, stop: () => void): Serve;
}

/** Starts the hub. The caller holds the lock. `stop` ends the process. */
export async function startHub(
  home: Home,
  log: (line: string) => void,
  { store, serveHost: asDeputy }: HubOptions,
): Promise<{ stop(): void }> {
  // Every wait listens on the hub's one closing signal.
  setMaxListeners(0);
  forgetSuccessor(home);
  relayBundle();
  if (!asDeputy) deputyBundle();
  const state = await State.load(store);
  const services = createServices(state, home, log);
  startRecovery(services);
  const onceContacted = keepHistory(services);
  watchUsage(services);
  if (!asDeputy) keepAwake(services);
  let isStopping = false;
  const stopFor = (reason: Failure) => {
    if (!isStopping) void shutDown(reason);
    isStopping = true;
  };
  const stop = () => stopFor(new Failure('hub_unavailable', 'The hub was stopped.', 'Run the command again.'));
  services.environments.serve = (name) => serveLink(services, dispatcher, name);
  const call = operatorCall(() => dispatcher);
  const deputies = new Deputies(services);
  const parts: HubParts = {
    ...services,
    schedules: new Schedules(services, call),
    ...createTeamwork(services),
    call,
    workflows: new Workflows(services, call as CallOperation),
    delegator: delegator(services, deputies),
    lostDeputies,
    route: router(deputies),
  };
  const dispatcher: Dispatcher = new Dispatcher(parts, stop);

  const serve = serveClients(parts, dispatcher, { stopFor, serveHost: asDeputy?.(parts, stop) });
  const lost = () =>
    new Failure(asDeputy ? 'unreachable' : 'cancelled', 'The client went away.', 'Run the command again.');
  const server = createServer(
    (socket: Socket) => new Link({ input: socket, output: socket, side: 'listener', serve, lost }),
  );

  async function shutDown(reason: Failure): Promise<void> {
    // After the call that asked for this has been noted as running.
    await setImmediate();
    log(`Stopping: ${reason.message}`);
    await Promise.all([parts.workflows.close(DRAIN_MS), dispatcher.close(reason, DRAIN_MS)]);
    await setImmediate();
    server.close();
    await Promise.race([services.environments.disconnectAll(), setTimeout(FIRST_CONTACT_MS)]);
    await state.close();
    process.exit(0);
  }

  await services.forwards.restore();
  const recovered = Promise.all([services.environments.connectAll().then(onceContacted), tidyUp(services)]);
  await Promise.race([recovered, setTimeout(FIRST_CONTACT_MS)]);
  parts.schedules.start();
  parts.workflows.open();
  await listenPrivately(server, hubSocket(home));
  return { stop };
}

/** Takes back the spawns that an earlier hub did not finish. An environment that is down holds up no other. */
async function tidyUp(services: Services): Promise<void> {
  const { state, roster, environments, log } = services;
  const complain = (error: unknown) => log(`Tidying up failed: ${toFailure(error).message}`);
  const tidy = async (name: string) => {
    for (const { id } of roster.inEnvironment(name).filter(({ ready }) => !ready))
      await abandon(services, id).catch(complain);
    await environments.removeIfUnused(name).catch(complain);
  };
  await Promise.all(state.all('environments').map(({ name }) => tidy(name)));
}
