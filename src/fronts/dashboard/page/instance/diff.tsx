import { useEffect, useMemo, useState } from 'preact/hooks';
import { toFailure } from '../../../../platform/failure.ts';
import type { ChangedFile } from '../../../../protocol/git.ts';
import type { ResultOf } from '../../../client/session.ts';

import type { Instance } from '../../view.ts';
import { call } from '../api.ts';
import { filesOf, type PatchLine } from '../model/patch.ts';
import { plural, spelledOut } from '../model/words.ts';
import { Button } from '../ui/button.tsx';
import { Empty } from '../ui/marks.tsx';

type Diff = ResultOf<'diff' | 'git_diff'>;

export function DiffView({ instance }: { instance: Instance }) {
  const { instanceId, activity, commitsAhead, branch } = instance;
  const [diff, setDiff] = useState<Diff>();
  const [problem, setProblem] = useState<string>();
  // What the host has saved is there also when the environment is not.
  const isAway = activity === 'paused' || activity === 'unreachable';
  const read = (cursor?: string, signal?: AbortSignal) =>
    call(isAway ? 'diff' : 'git_diff', { instanceId, cursor }, { signal });
  const load = async (signal?: AbortSignal) => {
    try {
      setDiff(await read(undefined, signal));
      setProblem(undefined);
    } catch (error) {
      if (!signal?.aborted) setProblem(toFailure(error).advice);
    }
  };
  useEffect(() => {
    const stop = new AbortController();
    if (branch) void load(stop.signal);
    return () => stop.abort();
  }, [activity, commitsAhead, branch]);
  const patches = useMemo(() => filesOf(diff?.patch ?? ''), [diff]);

  const more = async ({ files, patch, cursor }: Diff) => {
    const next = await read(cursor);
    setDiff({ ...next, files, patch: patch + next.patch });
  };
  const sum = (key: 'added' | 'removed') => diff?.files.reduce((total, file) => total + (file[key] ?? 0), 0) ?? 0;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, also by keyboard
    <section class="card pane diff" aria-label="Diff" tabIndex={0}>
      {!branch && <Empty title="It works in a plain folder, so there is no diff." />}
      {problem && <p class="banner warning">{problem}</p>}
      {branch && !diff && !problem && <Empty title="Comparing…" />}
      {diff && (
        <header>
          <p>
            <strong>{plural(diff.files.length, 'file')}</strong>{' '}
            <Counts added={sum('added')} removed={sum('removed')} />{' '}
            <span class="muted">
              against {diff.base.slice(0, 8)}, {isAway ? 'as saved on the host' : 'uncommitted changes included'}
            </span>
          </p>
          <Button icon="restart" onPress={load}>
            Refresh
          </Button>
        </header>
      )}
      {diff?.files.map((file, at) => (
        <File key={file.path} file={file} lines={patches[at]} />
      ))}
      {diff?.cursor && <Button onPress={() => more(diff)}>Show more of the diff</Button>}
    </section>
  );
}

function Counts({ added, removed }: Pick<ChangedFile, 'added' | 'removed'>) {
  if (added === null) return <span class="muted">binary</span>;
  return (
    <span class="id">
      <span class="ahead">+{added}</span> <span class="behind">−{removed}</span>
    </span>
  );
}

function File({ file, lines }: { file: ChangedFile; lines?: PatchLine[] }) {
  return (
    <details open>
      <summary>
        <span class="id">{spelledOut(file.from ? `${file.from} → ${file.path}` : file.path)}</span>
        <span class="muted">{file.status}</span>
        <Counts {...file} />
      </summary>
      {lines?.map(({ kind, text, before, after }, at) => (
        <div key={at} class={`line ${kind}`}>
          <span class="number">{before}</span>
          <span class="number">{after}</span>
          <span>{spelledOut(text)}</span>
        </div>
      ))}
    </details>
  );
}
