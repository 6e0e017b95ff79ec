import type { ScheduleEntry } from '../../../../protocol/schedule.ts';
import type { RunSummary } from '../../../../protocol/workflow.ts';
import { cancelRun, cancelSchedule } from '../actions.ts';
import { useNow } from '../clock.ts';
import { useLive } from '../live.ts';
import { dateAndTime, plural, span } from '../model/words.ts';
import { instanceLink } from '../route.ts';
import { Button } from '../ui/button.tsx';
import { Badge, Empty } from '../ui/marks.tsx';

export function Automation() {
  const runs = [...useLive('workflows').values()].sort((one, other) => other.started.localeCompare(one.started));
  const all = [...useLive('schedules').values()];
  const ahead = all.filter(({ at }) => at).sort((one, other) => `${one.at}`.localeCompare(`${other.at}`));
  const over = all.filter(({ at }) => !at).sort((one, other) => other.created.localeCompare(one.created));
  return (
    <div class="page">
      <h1>Automation</h1>
      <section aria-labelledby="runs">
        <header class="heading">
          <h2 id="runs">Workflow runs</h2>
        </header>
        <div class="card">
          <ul class="items">
            {runs.map((run) => (
              <Run key={run.runId} run={run} />
            ))}
          </ul>
          {runs.length === 0 && (
            <Empty title="No workflow has run.">
              Start one with <code>tmux-claude workflow run FILE</code>.
            </Empty>
          )}
        </div>
      </section>
      <section aria-labelledby="schedules">
        <header class="heading">
          <h2 id="schedules">Schedules</h2>
        </header>
        <div class="card">
          <ul class="items">
            {[...ahead, ...over].map((schedule) => (
              <Schedule key={schedule.scheduleId} schedule={schedule} />
            ))}
          </ul>
          {all.length === 0 && (
            <Empty title="Nothing is scheduled.">
              For instance: <code>tmux-claude continue +2h</code>
            </Empty>
          )}
        </div>
      </section>
    </div>
  );
}

function Run({ run }: { run: RunSummary }) {
  const { runId, name, status, stage, steps, error, instanceId, started, ended } = run;
  const now = useNow();
  return (
    <li>
      <Badge state={status} tone={status === 'running' ? 'busy' : undefined} />
      <div>
        <strong>{name}</strong> <span class="id muted">{runId}</span>
        <p>
          {plural(steps, 'step')} done{stage && `, in stage ${stage}`}
          {instanceId && (
            <>
              , on <a href={instanceLink(instanceId)}>{instanceId}</a>
            </>
          )}
        </p>
        {error && <p class="behind">{error}</p>}
        {status === 'interrupted' && (
          <p>
            It waits for <code>tmux-claude workflow resume {runId}</code>.
          </p>
        )}
      </div>
      <span class="muted">
        {dateAndTime(started)}, for {span((ended ? Date.parse(ended) : now) - Date.parse(started))}
      </span>
      {status === 'running' && <Button onPress={() => cancelRun(runId)}>End run</Button>}
    </li>
  );
}

function Schedule({ schedule }: { schedule: ScheduleEntry }) {
  const { scheduleId, status, at, cron, timeZone, text, to = 'every instance', workflow, lastFiring } = schedule;
  const now = useNow();
  const trouble = lastFiring?.results.find(({ outcome }) => outcome === 'failed');
  return (
    <li>
      <Badge state={status} />
      <div>
        <strong>{workflow ? `Run ${workflow}` : `To ${to}: ${text}`}</strong> <span class="id muted">{scheduleId}</span>
        <p>
          {cron ? <code>{`${cron} (${timeZone})`}</code> : 'Once'}
          {lastFiring && `; last on ${dateAndTime(lastFiring.at)}`}
        </p>
        {trouble && <p class="behind">{`${trouble.target}: ${trouble.reason ?? 'failed'}`}</p>}
      </div>
      {at && (
        <span class="muted">
          {dateAndTime(at)}, in {span(Date.parse(at) - now)}
        </span>
      )}
      {status === 'pending' && <Button onPress={() => cancelSchedule(scheduleId)}>Remove</Button>}
    </li>
  );
}
