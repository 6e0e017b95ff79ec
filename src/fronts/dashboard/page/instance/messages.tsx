import type { Instance } from '../../view.ts';
import { useLive } from '../live.ts';
import { messagesIn } from '../model/messages.ts';
import { timeOfDay } from '../model/words.ts';
import { Badge, Empty } from '../ui/marks.tsx';

export function Messages({ instance: { instanceId } }: { instance: Instance }) {
  const messages = messagesIn(useLive('events').values()).filter(({ from, to }) => [from, to].includes(instanceId));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, also by keyboard
    <section class="card pane" aria-label="Messages" tabIndex={0}>
      <ul class="items">
        {messages.reverse().map(({ id, at, from, to, excerpt, delivery }) => (
          <li key={id}>
            <Badge state={delivery} />
            <div>
              <strong class="id">
                {from} → {to}
              </strong>
              <p>{excerpt}</p>
            </div>
            <time class="muted" dateTime={at}>
              {timeOfDay(at)}
            </time>
          </li>
        ))}
      </ul>
      {messages.length === 0 ? (
        <Empty title="No message has come or gone lately." />
      ) : (
        <p class="footnote">A message is stored, then accepted by Claude Code, then read into the conversation.</p>
      )}
    </section>
  );
}
