import { useNow } from '../clock.ts';
import { useLive } from '../live.ts';
import { dateAndTime, span } from '../model/words.ts';
import { instanceLink } from '../route.ts';
import { Badge, Empty } from '../ui/marks.tsx';

export function Automation() {
  const runs = [...useLive('workflows').values()].sort((one, other) => other.started.localeCompare(one.started));
  const schedules = [...useLive('schedules').values()];
  const instances = useLive('instances');
  const now = useNow();
  return (
    <div class="page">
      <h1>Automation</h1>
      <section aria-labelledby="runs">
        <header class="heading">
          <h2 id="runs">Workflow runs</h2>
        </header>
        <ul class="card items">
          {runs.map(({ runId, name, status, stage, error, instanceId = '', started, ended }) => (
            <li key={runId}>
              <Badge state={status} tone={status === 'running' ? 'busy' : undefined} />
              <div>
                <strong>{name}</strong> <span class="id muted">{runId}</span>
                <p>{error ?? (stage && `Stage ${stage}`)}</p>
              </div>
              {instances.has(instanceId) && <a href={instanceLink(instanceId)}>{instanceId}</a>}
              <span class="muted">
                {dateAndTime(started)}, {span((ended ? Date.parse(ended) : now) - Date.parse(started))}
              </span>
            </li>
          ))}
          {runs.length === 0 && (
            <li>
              <Empty title="No workflow has run.">
                Start one with <code>tmux-claude workflow run FILE</code>.
              </Empty>
            </li>
          )}
        </ul>
      </section>
      <section aria-labelledby="schedules">
        <header class="heading">
          <h2 id="schedules">Schedules</h2>
        </header>
        <ul class="card items">
          {schedules.map(({ scheduleId, status, what, when, next }) => (
            <li key={scheduleId}>
              <Badge state={status} />
              <div>
                <strong>{what}</strong> <span class="id muted">{scheduleId}</span>
                <p>{when}</p>
              </div>
              {next && (
                <span class="muted">
                  {dateAndTime(next)}, in {span(Date.parse(next) - now)}
                </span>
              )}
            </li>
          ))}
          {schedules.length === 0 && (
            <li>
              <Empty title="Nothing is scheduled.">
                See <code>tmux-claude schedule --help</code>.
              </Empty>
            </li>
          )}
        </ul>
      </section>
    </div>
  );
}
