import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { toFailure } from '../../../../platform/failure.ts';
import { MAX_KEYS_CHARACTERS } from '../../../../protocol/vocabulary.ts';
import type { Instance } from '../../view.ts';
import { call } from '../api.ts';
import { toast } from '../ui/toasts.tsx';
import { useWidth } from '../ui/use-width.ts';
import { POLL_SECONDS, useFollow } from '../use-follow.ts';
import type { Screen } from './screen.ts';

const PIECES = new RegExp(`[^]{1,${MAX_KEYS_CHARACTERS / 2}}`, 'gu');

export function TerminalView({ instance: { instanceId, environment } }: { instance: Instance }) {
  const [box, width] = useWidth<HTMLElement>();
  const toggle = useRef<HTMLInputElement>(null);
  const [screen, setScreen] = useState<Screen>();
  const [isTyping, setTyping] = useState(false);

  useEffect(() => {
    const leave = () => {
      setTyping(false);
      toggle.current?.focus();
    };
    const onKeys = keySender(instanceId, leave);
    const opening = import('./screen.ts').then(({ Screen }) => box.current && new Screen(box.current, onKeys, leave));
    void opening.then((opened) => opened && setScreen(opened));
    return () => void opening.then((opened) => opened?.close());
  }, [instanceId]);
  useEffect(() => screen?.fit(width), [screen, width]);
  useEffect(() => screen?.allowTyping(isTyping), [screen, isTyping]);

  const step = useMemo(() => {
    let cursor: string | undefined;
    const show = async (signal: AbortSignal) => {
      const request = { instanceId, cursor, waitSeconds: POLL_SECONDS };
      // After a failure, the next answer must come at once.
      cursor = undefined;
      const frame = await call('read_terminal', request, { signal });
      cursor = frame.cursor;
      await screen?.draw(frame);
    };
    return screen && show;
  }, [screen, instanceId]);
  const problem = useFollow(environment, step);

  return (
    <div class={`pane terminal-pane ${isTyping ? 'typing' : ''}`}>
      <header>
        <span>{problem ?? (isTyping ? 'Your keys go straight to Claude Code. Ctrl+Q ends that.' : 'Watching')}</span>
        <label class="check">
          <input
            ref={toggle}
            type="checkbox"
            role="switch"
            checked={isTyping}
            aria-checked={isTyping}
            onChange={() => setTyping(!isTyping)}
          />
          Type here
        </label>
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, also by keyboard */}
      <section ref={box} class="screen" aria-label="Terminal" tabIndex={0} />
    </div>
  );
}

/** Sends keys in order: what is typed while a call is on its way goes in the next. */
function keySender(instanceId: string, onFailure: () => void): (keys: string) => Promise<void> {
  let waiting = '';
  let isSending = false;
  return async (typed) => {
    waiting += typed;
    if (isSending) return;
    isSending = true;
    try {
      while (waiting) {
        const pieces = waiting.match(PIECES) ?? [];
        waiting = '';
        for (const keys of pieces) await call('type_keys', { instanceId, keys });
      }
    } catch (error) {
      // The rest would land out of context.
      waiting = '';
      toast(toFailure(error).advice, 'bad');
      onFailure();
    }
    isSending = false;
  };
}
