import { join } from 'node:path';
import { digestOf } from '../../platform/digest.ts';
import { Failure } from '../../platform/failure.ts';

/** What a service manager is to run. */
export interface Service {
  command: string[];
  variables: Record<string, string>;
  logFile: string;
  /** Given for a home other than the user's usual one, so that each home has a unit of its own. */
  otherHome?: string;
}

/** A unit file, and the commands that register it and take it back. */
export interface Unit {
  manager: 'systemd' | 'launchd';
  file: string;
  text: string;
  register: string[][];
  unregister: string[][];
  /** After the file is gone. */
  tidy: string[][];
}

/** Longer than a stopping hub waits for its changes in progress. */
const STOP_SECONDS = 90;
const RESTART_SECONDS = 2;

export function systemdUnit(service: Service): Unit {
  const { command, variables, logFile } = checked(service);
  const name = `tmux-claude${suffixOf(service)}.service`;
  const literal = (text: string) => text.replaceAll('%', '%%');
  const quoted = (text: string) => `"${literal(text).replace(/["\\]/g, '\\$&')}"`;
  // Variables are expanded in the arguments, but not in the program's path.
  const words = command.map((word, index) => quoted(index === 0 ? word : word.replaceAll('$', '$$$$')));
  const text = `[Unit]
Description=tmux-claude hub
StartLimitIntervalSec=0

[Service]
ExecStart=${words.join(' ')}
${Object.entries(variables)
  .map(([key, value]) => `Environment=${quoted(`${key}=${value}`)}`)
  .join('\n')}
Restart=on-failure
RestartSec=${RESTART_SECONDS}
TimeoutStopSec=${STOP_SECONDS}
# Instances on this machine outlive the hub.
KillMode=process
OOMPolicy=continue
StandardOutput=null
StandardError=append:${literal(logFile)}

[Install]
WantedBy=default.target
`;
  const systemctl = (...args: string[]) => ['systemctl', '--user', ...args];
  return {
    manager: 'systemd',
    file: join(variables.XDG_CONFIG_HOME || join(variables.HOME ?? '', '.config'), 'systemd', 'user', name),
    text,
    register: [systemctl('daemon-reload'), systemctl('enable', '--now', name)],
    unregister: [systemctl('disable', '--now', name)],
    tidy: [systemctl('daemon-reload')],
  };
}

export function launchdUnit(service: Service, uid: number): Unit {
  const { command, variables, logFile } = checked(service);
  const label = `tmux-claude.hub${suffixOf(service)}`;
  const string = (text: string) => `<string>${text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</string>`;
  const text = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(label)}
  <key>ProgramArguments</key>
  <array>
${command.map((word) => `    ${string(word)}`).join('\n')}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
${Object.entries(variables)
  .map(([key, value]) => `    <key>${key}</key>${string(value)}`)
  .join('\n')}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>${RESTART_SECONDS}</integer>
  <key>ExitTimeOut</key><integer>${STOP_SECONDS}</integer>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardErrorPath</key>${string(logFile)}
</dict>
</plist>
`;
  const file = join(variables.HOME ?? '', 'Library', 'LaunchAgents', `${label}.plist`);
  return {
    manager: 'launchd',
    file,
    text,
    register: [['launchctl', 'bootstrap', `gui/${uid}`, file]],
    unregister: [['launchctl', 'bootout', `gui/${uid}/${label}`]],
    tidy: [],
  };
}

function suffixOf({ otherHome }: Service): string {
  return otherHome ? `-${digestOf(otherHome, 8)}` : '';
}

function checked(service: Service): Service {
  const { command, variables, logFile } = service;
  const values = Object.entries({ ...variables, 'The path of tmux-claude': command.join(), 'Its home': logFile });
  const [name] = values.find(([, value]) => /\p{Cc}/u.test(value)) ?? [];
  if (!name) return service;
  throw new Failure('invalid_settings', `${name} holds a control character, which a unit file cannot.`, 'Remove it.');
}
