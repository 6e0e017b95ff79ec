// A hub outlives the login session that started it, and with that session its agent. Operators' calls bring newer ones.

const REMEMBERED_AGENTS = 4;
const NOT_FOR_PROXIES = /^(ANTHROPIC|CLAUDE_CODE)_/;

let agents: string[] = [];
let latest: Record<string, string> = {};

/** Returns whether this client has an agent that was not known. */
export function noteClient(variables: Record<string, string>): boolean {
  latest = Object.fromEntries(Object.entries(variables).filter(([name]) => !NOT_FOR_PROXIES.test(name)));
  const { SSH_AUTH_SOCK: agent } = variables;
  if (!agent) return false;
  const isNew = !agents.includes(agent);
  agents = [agent, ...agents.filter((other) => other !== agent)].slice(0, REMEMBERED_AGENTS);
  return isNew;
}

/** Newest first. */
export function recentAgents(): string[] {
  return agents;
}

export function latestVariables(): Record<string, string> {
  return latest;
}
