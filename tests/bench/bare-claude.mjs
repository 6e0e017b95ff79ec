// Runs in the container. Prints how long a bare Claude Code takes to be ready, and a bare paste to reach its hook.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, watch, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { promisify } from 'node:util';

const rounds = { sends: 0, batches: 0, ...JSON.parse(process.argv[2]) };
const home = mkdtempSync('/tmp/bare-');
const tmux = (...args) => promisify(execFile)('tmux', ['-u', '-S', `${home}/tmux.sock`, '-f', '/dev/null', ...args]);

const hooks = createServer((request, response) => {
  request.resume().on('end', () => {
    hooks.emit(request.url);
    response.end();
  });
});
await once(hooks.listen(0, '127.0.0.1'), 'listening');
const hook = (path) => [{ hooks: [{ type: 'http', url: `http://127.0.0.1:${hooks.address().port}${path}` }] }];
const settings = {
  skipDangerousModePermissionPrompt: true,
  hooks: { UserPromptSubmit: hook('/prompt'), Stop: hook('/stop') },
};
const sessions = `${home}/.claude/sessions`;
mkdirSync(sessions, { recursive: true });
writeFileSync(
  `${home}/.claude.json`,
  JSON.stringify({ hasCompletedOnboarding: true, projects: { [process.cwd()]: { hasTrustDialogAccepted: true } } }),
);
const [modelPort] = Object.entries(JSON.parse(readFileSync('/var/tmp/tmux-claude/ports.json', 'utf8'))).flatMap(
  ([name, port]) => (name.startsWith('model') ? port : []),
);
const variables = [
  `HOME=${home}`,
  'ANTHROPIC_AUTH_TOKEN=made-up',
  `ANTHROPIC_BASE_URL=http://127.0.0.1:${modelPort}`,
  'CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1',
  'CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1',
];

function idleSince(time, count = 1) {
  const idle = new Set();
  return new Promise((resolve) => {
    const watcher = watch(sessions, (_event, name) => {
      try {
        const { status, statusUpdatedAt } = JSON.parse(readFileSync(`${sessions}/${name}`, 'utf8'));
        if (status === 'idle' && statusUpdatedAt >= time && idle.add(name).size === count) resolve(watcher.close());
      } catch {
        // Half written, or another file.
      }
    });
  });
}

async function timed(start, end) {
  const before = performance.now();
  await Promise.all([end(), start()]);
  return performance.now() - before;
}

await tmux('new-session', '-d', '-s', 'keep', 'cat');
const claude = [
  'env',
  ...variables,
  'claude',
  '--permission-mode',
  'bypassPermissions',
  '--settings',
  JSON.stringify(settings),
];
const launch = (name) => tmux('new-session', '-d', '-s', name, '-x', '160', '-y', '48', ...claude);
// At once, so that a Claude Code that is shutting down takes no time from the next.
const end = async (name) => {
  const { stdout } = await tmux('display-message', '-p', '-t', `=${name}:`, '#{pane_pid}');
  await tmux('kill-session', '-t', `=${name}`);
  try {
    process.kill(Number(stdout), 'SIGKILL');
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
};

const spawns = [];
for (let round = 0; round < rounds.spawns; round++) {
  if (round > 0) await end('bare');
  spawns.push(
    await timed(
      () => launch('bare'),
      () => idleSince(Date.now()),
    ),
  );
}

const sends = [];
for (let round = 0; round < rounds.sends; round++) {
  const paste = [
    'set-buffer',
    `Message ${round}. `,
    ';',
    'paste-buffer',
    '-p',
    '-r',
    '-d',
    '-t',
    'bare:',
    ';',
    'send-keys',
    '-t',
    'bare:',
    'Enter',
  ];
  const over = Promise.all([once(hooks, '/stop'), idleSince(Date.now())]);
  sends.push(
    await timed(
      () => tmux(...paste),
      () => once(hooks, '/prompt'),
    ),
  );
  await over;
}

const batches = [];
for (let round = 0; round < rounds.batches; round++) {
  const names = Array.from({ length: rounds.batchSize }, (_, index) => `batch-${index}`);
  const launchAll = () => Promise.all(names.map(launch));
  batches.push(await timed(launchAll, () => idleSince(Date.now(), names.length)));
  await Promise.all(names.map(end));
}
await end('bare');
await tmux('kill-server');
console.log(JSON.stringify({ spawns, sends, batches }));
process.exit(0);
