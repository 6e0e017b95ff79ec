import { useState } from 'preact/hooks';
import type { Instance } from '../../view.ts';
import { useLive } from '../live.ts';
import { concernsOf } from '../model/concerns.ts';
import { matching } from '../model/tree.ts';
import { compact, cost, dollars, plural } from '../model/words.ts';
import { Button } from '../ui/button.tsx';
import { Empty } from '../ui/marks.tsx';
import { ConcernCard } from './concern-card.tsx';
import { EventList } from './event-list.tsx';
import { InstanceTable } from './instance-table.tsx';

const SHOWN_CONCERNS = 6;

export function Overview({ onStart }: { onStart(): void }) {
  const instances = [...useLive('instances').values()];
  const environments = useLive('environments');
  const [filter, setFilter] = useState('');
  const [showsAll, setShowsAll] = useState(false);
  if (instances.length === 0) return <Welcome onStart={onStart} />;

  const concerns = concernsOf(instances);
  const shown = matching(instances, filter);
  const places = [...new Set(shown.map(({ environment }) => environment))].reverse();
  return (
    <div class="page overview">
      <h1 class="unseen">Overview</h1>
      <Tiles instances={instances} concerns={concerns.length} />
      <div class="stack">
        {concerns.length > 0 && (
          <section aria-labelledby="needs-you">
            <header class="heading">
              <h2 id="needs-you">Needs you</h2>
              {concerns.length > SHOWN_CONCERNS && (
                <Button onPress={() => setShowsAll(!showsAll)}>
                  {showsAll ? 'Show fewer' : `Show all ${concerns.length}`}
                </Button>
              )}
            </header>
            <div class="concerns">
              {concerns.slice(0, showsAll ? undefined : SHOWN_CONCERNS).map((concern) => (
                <ConcernCard key={concern.instance.instanceId} concern={concern} />
              ))}
            </div>
          </section>
        )}
        <section aria-labelledby="hierarchies">
          <header class="heading">
            <h2 id="hierarchies">Hierarchies</h2>
            <input
              type="search"
              placeholder="Filter"
              aria-label="Filter the instances"
              aria-keyshortcuts="/"
              value={filter}
              onInput={({ currentTarget }) => setFilter(currentTarget.value)}
            />
          </header>
          {places.map((name) => (
            <InstanceTable
              key={name}
              name={name}
              environment={environments.get(name)}
              instances={shown.filter(({ environment }) => environment === name)}
            />
          ))}
          {places.length === 0 && <Empty title="No instance matches." />}
        </section>
      </div>
      <section class="latest" aria-labelledby="latest">
        <header class="heading">
          <h2 id="latest">Latest</h2>
          <a href="#/timeline">Whole timeline</a>
        </header>
        <EventList limit={10} />
      </section>
    </div>
  );
}

function Tiles({ instances, concerns }: { instances: Instance[]; concerns: number }) {
  const total = useLive('spending').get('total');
  const running = [...useLive('vms').values()].filter(({ status }) => status === 'running');
  const hourly = running.reduce((sum, { usdPerHour }) => sum + (usdPerHour ?? 0), 0);
  const roots = instances.filter(({ parentId }) => !parentId);
  const working = instances.filter(({ activity }) => activity === 'busy' || activity === 'starting').length;
  const done = roots.filter(({ outcome }) => outcome === 'done').length;
  const basis = hourly > 0 ? `at list prices, plus ${dollars(hourly)}/h for VMs` : 'at list prices';
  const hierarchies = (count: number) => plural(count, 'hierarchy', 'hierarchies');
  const tiles = [
    ['Working', `${working}`, `of ${plural(instances.length, 'instance')}`, working > 0 ? 'busy' : ''],
    ['Needs you', `${concerns}`, concerns > 0 ? 'stuck or at risk' : 'nothing is stuck', concerns > 0 ? 'warning' : ''],
    ['Done', `${done}`, `of ${hierarchies(roots.length)}`, done > 0 ? 'good' : ''],
    ['Tokens', total ? compact(total.tokens) : '–', `across ${hierarchies(total?.hierarchies ?? 0)}`, ''],
    ['Estimated cost', total ? cost(total) : '–', total?.hasUnpriced ? 'some models have no price' : basis, ''],
  ];
  return (
    <dl class="tiles">
      {tiles.map(([title, figure, note, tone]) => (
        <div key={title} class={`card tile ${tone}`}>
          <dt>{title}</dt>
          <dd>
            <strong>{figure}</strong> <span>{note}</span>
          </dd>
        </div>
      ))}
    </dl>
  );
}

function Welcome({ onStart }: { onStart(): void }) {
  return (
    <div class="page welcome">
      <img src="icon.svg" alt="" width="56" height="56" />
      <h1>Nothing is running</h1>
      <p>
        Give a task to an executive. It starts managers and specialists as it needs them, and the work comes back as a
        git branch.
      </p>
      <Button look="primary" icon="plus" onPress={onStart}>
        Start a hierarchy
      </Button>
      <p>Or in your repository:</p>
      <pre>tmux-claude up "Add rate limiting to the API"</pre>
    </div>
  );
}
