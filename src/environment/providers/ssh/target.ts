import type { HostKeyRule } from './host-key.ts';

/** All that it takes to make one SSH connection. */
export interface SshTarget {
  host: string;
  port: number;
  user: string;
  /** Private keys, offered in this order and before the agents' own. One that does not exist is passed over. */
  keyFiles: string[];
  /** Whether the agents' other keys are held back. */
  keyFilesOnly?: boolean;
  /** Sockets of SSH agents. Left out, SSH_AUTH_SOCK in `variables`. */
  agents?: string[];
  hostKey: HostKeyRule;
  /** A program whose stdin and stdout lead to the server. */
  proxyCommand?: string[];
  /** A machine from which `host` is reached. */
  jump?: SshTarget;
  /** The whole environment of `proxyCommand`. */
  variables: Record<string, string>;
  connectSeconds?: number;
  /** To ask for a sign of life more often, or to give up after fewer `misses` in a row. Connecting again is cheap. */
  keepAlive?: { seconds?: number; misses?: number };
}

export function labelOf({ user, host, port }: SshTarget): string {
  return `${user}@${host.includes(':') ? `[${host}]` : host}${port === 22 ? '' : `:${port}`}`;
}
