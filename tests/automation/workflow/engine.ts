import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { prepare } from '../../../src/automation/workflow/prepare.ts';
import { secretsFile } from '../../../src/automation/workflow/records.ts';
import { Workflows } from '../../../src/automation/workflow/workflows.ts';
import { wireHub } from '../../../src/hub/wiring.ts';
import { findHome } from '../../../src/state/settings/home.ts';
import { openSqliteStore } from '../../../src/state/store/sqlite.ts';
import { State } from '../../../src/state/store/state.ts';

const RUN = 'wf_1';
const origin = { cwd: '/', variables: {} };

/** The engine on a store of its own, for workflows that need no environment. It starts with `earlier` commits. */
export async function newEngine({ earlier = [], env = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'tc-'));
  const store = openSqliteStore(join(folder, 'store.db'));
  await store.commit(earlier.flat());
  const commits = [];
  const state = await State.load({
    ...store,
    commit: (writes) => store.commit(writes).then(() => void commits.push(structuredClone(writes))),
  });
  const { parts: services } = wireHub(state, findHome({ TMUX_CLAUDE_HOME: folder }), () => {});
  const workflows = new Workflows(services, (name) =>
    Promise.reject(new Error(`This workflow must not call ${name}.`)),
  );
  onTestFinished(async () => {
    await workflows.close(60_000);
    await state.close();
    rmSync(folder, { recursive: true });
  });

  const ended = async () => {
    await state.changes.until(() => state.get('workflowRuns', RUN).status !== 'running');
    const log = state.all('workflowLog').map(({ text }) => text);
    const said = log.flatMap((text) => /^\[WORKFLOW LOG\] (.*)/s.exec(text)?.[1] ?? []);
    return { ...state.get('workflowRuns', RUN), log, said };
  };
  return {
    state,
    commits,
    async run(source, wishes = {}) {
      const prepared = prepare(services, { source, file: 'w.yaml', inputs: {}, environment: 'local', ...wishes });
      await workflows.start({ runId: RUN, file: 'w.yaml', workDir: folder }, prepared, { origin, env, root: {} });
      return ended();
    },
    goOn() {
      secretsFile(services.home, RUN).write({ origin, env, root: {} });
      workflows.open();
      return ended();
    },
    resume: (remedy) => workflows.resume(RUN, origin, remedy).then(ended),
  };
}
