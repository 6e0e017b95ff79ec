import { useState } from 'preact/hooks';
import { call } from '../api.ts';
import { Button, useWork } from '../ui/button.tsx';
import { toast } from '../ui/toasts.tsx';

/** So that looking at another instance loses no half-written message. */
const drafts = new Map<string, string>();

export function Composer({ instanceId }: { instanceId: string }) {
  const [text, setText] = useState(drafts.get(instanceId) ?? '');
  const [isBusy, run] = useWork();
  const write = (value: string) => {
    drafts.set(instanceId, value);
    setText(value);
  };
  const send = async () => {
    const { delivery, reason = '' } = await call('send', { instanceId, text });
    if (drafts.get(instanceId) === text) write('');
    const said = { delivered: 'Delivered.', queued: 'Queued: it is in the middle of a turn.', held: `Held. ${reason}` };
    toast(said[delivery], delivery === 'held' ? 'warning' : 'good');
  };
  const submit = (event: Event) => {
    event.preventDefault();
    if (text.trim()) void run(send);
  };
  return (
    <form class="composer" onSubmit={submit}>
      <textarea
        rows={1}
        aria-label={`Message to ${instanceId}`}
        aria-keyshortcuts="/"
        placeholder={`Message to ${instanceId}`}
        value={text}
        onInput={({ currentTarget }) => write(currentTarget.value)}
        onKeyDown={(event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && submit(event)}
      />
      <Button look="primary" icon="send" disabled={!text.trim()} isBusy={isBusy}>
        Send
      </Button>
    </form>
  );
}
