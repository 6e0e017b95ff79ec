import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { socketPath } from '../../protocol/link/socket.ts';

/** Where one user's hub keeps its things. */
export interface Home {
  state: string;
  configFile: string;
  logFile: string;
}

export function findHome(variables: NodeJS.ProcessEnv): Home {
  const { TMUX_CLAUDE_HOME, XDG_STATE_HOME, XDG_CONFIG_HOME, HOME } = variables;
  const under = (base: string | undefined, ...fallback: string[]) =>
    TMUX_CLAUDE_HOME ? resolve(TMUX_CLAUDE_HOME) : join(base || join(HOME || homedir(), ...fallback), 'tmux-claude');
  const state = under(XDG_STATE_HOME, '.local', 'state');
  return { state, configFile: join(under(XDG_CONFIG_HOME, '.config'), 'config.yaml'), logFile: join(state, 'hub.log') };
}

export function hubSocket(home: Home): string {
  return socketPath(home.state, 'hub.sock');
}
