import { randomUUID } from 'node:crypto';
import { deputyFolders } from '../../../hierarchy/delegation.ts';
import { lastEmergencyStop, standingEmergencyStop } from '../../../hierarchy/lifecycle/wanted.ts';
import type { Uses } from '../../../hierarchy/services.ts';
import { toFailure } from '../../../platform/failure.ts';
import { log } from '../../../platform/log.ts';
import type { Relay } from '../../../protocol/relay-client.ts';
import { findHome } from '../../../state/settings/home.ts';
import { stopRequestFile } from '../../../state/store/stop-request.ts';
import type { DeputyReply } from '../protocol.ts';
import type { Channel } from './channel.ts';
import { endDeputyIfSilent } from './install.ts';

const DOUBT_MS = 2000;

type Answer = DeputyReply<'deputy.emergencyStop'>;

/** Tells one deputy of the stops that the host has on record: first thing on a new channel, and then as they come. */
export class Stops {
  /** The latest, even while it is still being prepared for other calls. */
  #channel: Channel | undefined;
  #told: { word: string; answer: Promise<Answer> } | undefined;
  #isHalted = false;

  constructor(
    private readonly services: Uses<'state' | 'environments'>,
    private readonly environment: string,
  ) {}

  /** A deputy that has to be started then knows of the emergency stop before it brings anything back. */
  async leaveWord(relay: Relay): Promise<void> {
    const { state, environments } = this.services;
    const stop = standingEmergencyStop(state);
    if (!stop) return;
    const { home } = deputyFolders(environments.get(this.environment).relayFolder);
    const { path } = stopRequestFile(findHome({ TMUX_CLAUDE_HOME: home }));
    if (!state.get('deputies', this.environment)?.storeId) return;
    await relay
      .call('writeText', { path, text: JSON.stringify({ at: stop.at }) })
      .catch((error) => log(`Leaving word of the stop on ${this.environment} failed`, error));
  }

  /** For a stop: replaces a relay or a deputy that keeps `work` waiting in silence, and does the work again then. */
  async urgently<T>(work: () => Promise<T>): Promise<T> {
    const { environments } = this.services;
    const replace = async () => {
      await environments.checkLink(this.environment);
      const relay = await environments.relay(this.environment);
      await this.leaveWord(relay);
      await endDeputyIfSilent(relay, environments.get(this.environment));
    };
    const doubt = setTimeout(() => replace().catch(() => {}), DOUBT_MS);
    const wasLinked = environments.status(this.environment) === 'running';
    try {
      return await work().catch((error) =>
        wasLinked && toFailure(error).code === 'unreachable' ? work() : Promise.reject(error),
      );
    } finally {
      clearTimeout(doubt);
    }
  }

  /** Before anything on a new channel can start work there. */
  async greet(channel: Channel): Promise<void> {
    const { state } = this.services;
    [this.#channel, this.#told, this.#isHalted] = [channel, undefined, false];
    const owed = state.all('delegations').filter((each) => each.environment === this.environment && each.pauseOwed);
    const pauses = () => Promise.all(owed.map(({ id }) => this.passOnPause(id)));
    // Lifting brings instances back, and must not come before a pause.
    if (standingEmergencyStop(state)) await Promise.all([this.passOnEmergencyStop(), pauses()]);
    else await pauses().then(() => this.passOnEmergencyStop());
  }

  /** Called after every change. */
  review(): void {
    const { state } = this.services;
    const channel = this.#channel;
    if (!channel?.link.isOpen) return;
    // The next channel tries again.
    const startOver = (error: unknown) => channel.link.close(toFailure(error).message);
    if (this.#told || standingEmergencyStop(state)) this.passOnEmergencyStop()?.catch(startOver);

    const isStopping = state.get('environments', this.environment)?.stopping === true;
    if (isStopping && !this.#isHalted) channel.call('deputy.halt', {}).catch(() => {});
    if (!isStopping && this.#isHalted) channel.link.close('its environment was started again');
    this.#isHalted = isStopping;
  }

  /** The deputy's answer to the last stop or to its lifting. Undefined if there has been none, or with no channel. */
  passOnEmergencyStop(): Promise<Answer> | undefined {
    const stop = lastEmergencyStop(this.services.state);
    if (!stop || !this.#channel?.link.isOpen) return undefined;
    const request = { at: stop.at, lifted: stop.lifted ?? false };
    const word = JSON.stringify(request);
    if (this.#told?.word !== word) this.#told = { word, answer: this.#channel.call('deputy.emergencyStop', request) };
    return this.#told.answer;
  }

  /** Does nothing unless the deputy has yet to hear of a pause of this hierarchy. */
  async passOnPause(id: string): Promise<void> {
    const { state } = this.services;
    const { pauseOwed, paused: owed } = state.get('delegations', id) ?? {};
    const channel = this.#channel;
    if (!pauseOwed || !owed || !channel) return;
    const call = { name: 'pause', input: { instanceId: id, hold: owed.hold }, requestId: randomUUID() };
    await channel.call('operation', call).catch((error) => {
      if (toFailure(error).code !== 'not_found') throw error;
    });
    await state.change((draft) => {
      if (draft.get('delegations', id)?.paused === owed) draft.patch('delegations', id, { pauseOwed: undefined });
    });
  }
}
