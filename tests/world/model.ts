import { startScriptedModel } from '../../src/fronts/demo/scripted-model.ts';
import { Changes } from '../../src/platform/async/changes.ts';

export const tool = (name, input = {}) => ({ tool: `mcp__tmux-claude__${name}`, input });
export const bash = (command, more = {}) => ({ tool: 'Bash', input: { command, ...more } });
export const say = (text) => ({ text });

export function question(text, ...labels) {
  const options = labels.map((label) => ({ label, description: `Take ${label}` }));
  return {
    tool: 'AskUserQuestion',
    input: { questions: [{ question: text, header: 'Choice', multiSelect: false, options }] },
  };
}

export const apiError = (status, type, message, headers = {}) => ({ status, headers, error: { type, message } });

/** A subscription's limit. Claude Code takes it for one only when it runs on an OAuth token. */
export const usageLimit = (resetsAt) =>
  apiError(429, 'rate_limit_error', 'Limit reached', {
    'anthropic-ratelimit-unified-status': 'rejected',
    'anthropic-ratelimit-unified-reset': String(Math.ceil(resetsAt / 1000)),
    'anthropic-ratelimit-unified-representative-claim': 'five_hour',
  });

/** The scripted model of a test. An instance gets the replies planned for it, and then whatever `fallback` says. */
export async function startModel(fallback = () => say('ok')) {
  const plans = new Map();
  const latest = new Map();
  const requests = [];
  const changes = new Changes();
  const server = await startScriptedModel(async (conversation) => {
    // A subagent has no brief of ours, and a Claude Code that is no instance plays the operator.
    const id = conversation.headers['x-claude-code-agent-id'] ? 'subagent' : (conversation.instanceId ?? 'operator');
    latest.set(id, conversation);
    requests.push({ id, at: Date.now() });
    changes.announce();
    const step = plans.get(id)?.shift() ?? fallback;
    return typeof step === 'function' ? step(conversation) : step;
  });

  const model = {
    ...server,
    /** A step is a reply, or a function of the conversation that gives one. */
    plan(id, ...steps) {
      plans.set(id, [...(plans.get(id) ?? []), ...steps]);
    },
    /** Plans a reply that stays away until `release` is called. */
    hold(id, reply = say('released')) {
      let release;
      const released = new Promise((resolve) => {
        release = () => resolve(reply);
      });
      const reached = new Promise((resolve) => {
        model.plan(id, () => {
          resolve(undefined);
          return released;
        });
      });
      return { reached, release };
    },
    /** Plans a tool call, and resolves with the text of its result. */
    resultOf(id, call, then = say('ok')) {
      return new Promise((resolve) => {
        model.plan(id, call, ({ entries }) => {
          resolve(entries.findLast(({ kind }) => kind === 'result')?.text);
          return then;
        });
      });
    },
    /** Forgets what was planned and what was asked. */
    reset() {
      plans.clear();
      latest.clear();
    },
    /** Who has made a request from that time on, once for each. */
    askedSince: (time) => requests.flatMap(({ id, at }) => (at >= time ? id : [])),
    /** The last request that the instance made. */
    seen: (id) => latest.get(id),
    /** All that stands on the user's side of that request. */
    heard: (id) =>
      (latest.get(id)?.entries ?? [])
        .flatMap(({ kind, text }) => (kind === 'user' || kind === 'result' ? text : []))
        .join('\n'),
    async untilHeard(id, text) {
      const found = await changes.until(() => model.heard(id).includes(text), { timeoutMs: 60_000 });
      if (!found) throw new Error(`${id} never heard "${text}". It heard:\n${model.heard(id).slice(-3000)}`);
    },
  };
  return model;
}
