import { useEffect, useState } from 'preact/hooks';
import { emergencyStop, resumeAll } from './actions.ts';
import { call } from './api.ts';
import { useCell } from './cell.ts';
import { InstancePage } from './instance/instance-page.tsx';
import { connection, useLive } from './live.ts';
import { concernsOf } from './model/concerns.ts';
import { useRoute } from './route.ts';
import { onShortcut, SHORTCUTS } from './shortcuts.ts';
import { toggleTheme } from './theme.ts';
import { Button } from './ui/button.tsx';
import { Confirmation } from './ui/confirm.tsx';
import { Badge, Empty } from './ui/marks.tsx';
import { Modal } from './ui/modal.tsx';
import { Toasts } from './ui/toasts.tsx';
import { Automation } from './views/automation.tsx';
import { Environments } from './views/environments.tsx';
import { Overview } from './views/overview.tsx';
import { StartForm } from './views/start-form.tsx';
import { Timeline } from './views/timeline.tsx';

const PAGES = { '': 'Overview', timeline: 'Timeline', environments: 'Environments', automation: 'Automation' };

export function App() {
  const [page = '', id = '', tab] = useRoute();
  const link = useCell(connection);
  const status = useLive('status').get('hub');
  const concerns = concernsOf([...useLive('instances').values()]).length;
  const interrupted = [...useLive('workflows').values()].filter((run) => run.status === 'interrupted').length;
  const counts: Record<string, number> = { '': concerns, automation: interrupted };
  const [modal, setModal] = useState<'start' | 'keys'>();
  const close = () => setModal(undefined);
  const isLive = link === 'open' && status?.isUp === true;
  useEffect(() => addEventListener('keydown', onShortcut), []);
  useEffect(() => {
    document.title = `${concerns > 0 ? `(${concerns}) ` : ''}tmux-claude`;
  }, [concerns]);

  if (link === 'refused') {
    return (
      <main class="page locked">
        <img src="icon.svg" alt="" width="48" height="48" />
        <h1>This page needs its token</h1>
        <p>
          Open the whole address that <code>tmux-claude dashboard</code> printed.
        </p>
      </main>
    );
  }
  const content = () => {
    if (!status) return <Empty title="Connecting…" />;
    if (page === 'instance') return <InstancePage instanceId={id} tab={tab} />;
    if (page === 'timeline') return <Timeline />;
    if (page === 'environments') return <Environments />;
    return page === 'automation' ? <Automation /> : <Overview onStart={() => setModal('start')} />;
  };
  return (
    <>
      <header class="top">
        <a class="brand" href="#/">
          <img src="icon.svg" alt="" width="26" height="26" />
          tmux-claude
        </a>
        <nav aria-label="Pages">
          {Object.entries(PAGES).map(([name, title], at) => (
            <a key={name} href={`#/${name}`} aria-current={name === page && 'page'} aria-keyshortcuts={`${at + 1}`}>
              {title}
              {counts[name] ? <span class="count">{counts[name]}</span> : null}
            </a>
          ))}
        </nav>
        <div class="tools">
          <Badge state={isLive ? 'live' : 'offline'} tone={isLive ? 'good' : 'quiet'} />
          <Button
            look="bare"
            icon="keyboard"
            label="Keyboard shortcuts"
            shortcut="?"
            onPress={() => setModal('keys')}
          />
          <Button look="bare" icon="theme" label="Switch between light and dark" onPress={toggleTheme} />
          <Button look="risky" icon="stop" label="Emergency stop" onPress={emergencyStop}>
            Emergency stop
          </Button>
          <Button look="primary" icon="plus" label="New hierarchy" shortcut="n" onPress={() => setModal('start')}>
            New hierarchy
          </Button>
        </div>
      </header>
      <Banners isLost={link === 'lost'} isHubDown={status?.isUp === false} silence={status?.silence} />
      <main class={isLive ? '' : 'stale'}>{content()}</main>
      {modal === 'start' && <StartForm folder={status?.folder ?? ''} onClose={close} />}
      {modal === 'keys' && <Shortcuts onClose={close} />}
      <Confirmation />
      <Toasts />
    </>
  );
}

function Banners({ isLost, isHubDown, silence }: { isLost: boolean; isHubDown: boolean; silence?: string }) {
  const problems = useLive('problems');
  const stop = useLive('stops').get('emergency');
  return (
    <div role="alert">
      {stop && (
        <p class="banner bad">
          <span>
            An emergency stop stands since {new Date(stop.at).toLocaleString()}. No schedule or workflow starts
            anything.
          </span>
          <Button onPress={resumeAll}>Resume all</Button>
        </p>
      )}
      {isLost && (
        <p class="banner bad">
          <span>
            This is the last known state. The page reconnects as soon as <code>tmux-claude dashboard</code> runs again.
          </span>
        </p>
      )}
      {!isLost && silence && (
        <p class="banner bad">
          <span>
            {silence} This is the last known state; the page catches up when the hub is back or replaced. Emergency stop
            works meanwhile.
          </span>
        </p>
      )}
      {!isLost && isHubDown && !silence && (
        <p class="banner warning">
          <span>The hub is not running. This is the last known state; the page catches up when it is back.</span>
          <Button onPress={() => call('hub_status', {})}>Start the hub</Button>
        </p>
      )}
      {[...problems].map(([name, problem]) => (
        <p key={name} class="banner warning">
          Out of date ({name}): {problem}
        </p>
      ))}
    </div>
  );
}

function Shortcuts({ onClose }: { onClose(): void }) {
  return (
    <Modal title="Keyboard shortcuts" onClose={onClose}>
      <dl class="shortcuts">
        {SHORTCUTS.map(([keys, meaning]) => (
          <div key={keys}>
            <dt>
              <kbd>{keys}</kbd>
            </dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
      <footer>
        <Button onPress={onClose}>Close</Button>
      </footer>
    </Modal>
  );
}
