import * as z from 'zod';
import { type NetworkMode, networkModes } from './network-modes.ts';
import { networkPresets } from './network-presets.ts';
import { parseRule, rulesOf } from './network-rules.ts';

/** Of a container that has no network of its own. `allow` holds presets and rules, each in its one spelling. */
export interface NetworkPolicy {
  mode: Exclude<NetworkMode, 'open'>;
  allow: string[];
}

/** Ports on a confined container's loopback that lead to the hub. */
export interface EgressPorts {
  proxyPort: number;
  /** Each leads to the same port on the host's loopback. */
  hostPorts: number[];
}

export const MAX_ENTRIES = 500;
/** Fixed, so that it can be in the variables of every process in the container. */
export const PROXY_PORT = 13_128;

export const networkMode = z.enum(networkModes);

export const networkEntries = z
  .array(
    z
      .string()
      .max(300)
      .superRefine((entry, context) => {
        const rule = networkPresets.has(entry) ? undefined : parseRule(entry);
        const isProxy = typeof rule === 'object' && rule.text === `localhost:${PROXY_PORT}`;
        const problem = isProxy ? "is the port of the container's own proxy" : rule;
        if (typeof problem !== 'string') return;
        context.addIssue({ code: 'custom', input: entry, message: `holds ${JSON.stringify(entry)}, which ${problem}` });
      }),
  )
  .max(MAX_ENTRIES);

/** The arguments of `spawn` and `env_create`, which are settings too. */
export const networkArguments = {
  network: networkMode
    .optional()
    .describe(
      "Of a new container. open (the default); allowlist: only the model's API and `networkAllow`; none: only the " +
        "model's API. Under the last two the API key stays on the host",
    ),
  networkAllow: networkEntries
    .optional()
    .describe(
      'What allowlist admits: example.com, *.example.com, host:port, an address or range, localhost:port, or a ' +
        `preset (${[...networkPresets.keys()].join(', ')}). Default: packages`,
    ),
};

/** Entries that have passed `networkEntries`, each once and in its one spelling. */
export function spellEntries(entries: string[]): string[] {
  const spell = (entry: string) => (networkPresets.has(entry) ? entry : rulesOf([entry]).map(({ text }) => text));
  return [...new Set(entries.flatMap(spell))];
}

export function egressPortsOf({ allow }: NetworkPolicy): EgressPorts {
  const hostPorts = rulesOf(allow).flatMap((rule) => ('name' in rule && rule.name === 'localhost' && rule.port) || []);
  return { proxyPort: PROXY_PORT, hostPorts };
}
