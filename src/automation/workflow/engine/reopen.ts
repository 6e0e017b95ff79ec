import type { Uses } from '../../../hierarchy/services.ts';
import { Failure } from '../../../platform/failure.ts';
import type { Origin } from '../../../protocol/calls.ts';
import { recordRunEvent, runNamed, secretsFile, whyNotResumable } from '../records.ts';
import { Journal } from './journal.ts';
import { Redactor } from './redactor.ts';

export type ResumeChoice = 'rerun' | 'skip';

/** Makes a run that has stopped a running one again: what failed is tried anew, and what timed out is waited for. */
export async function reopen(
  services: Uses<'home' | 'state'>,
  runId: string,
  origin: Origin,
  choice: ResumeChoice | undefined,
) {
  const { state, home } = services;
  const record = runNamed(state, runId);
  const secrets = secretsFile(home, runId).read();
  const obstacle = whyNotResumable(services, record) ?? (secrets ? undefined : `The credentials of ${runId} are gone.`);
  if (obstacle || !secrets) {
    const next =
      record.status === 'running' ? `Follow it with \`workflow status ${runId} --wait\`.` : 'Start a new run.';
    throw new Failure('wrong_state', obstacle ?? '', next);
  }
  const journal = new Journal(state, runId, new Redactor(secrets.env));
  const memory = journal.root;
  const frames = [memory.child('visit'), memory.child('background')].flatMap((frame) => frame.all());
  if (!choice && frames.some((frame) => frame.get('cut'))) {
    const next = 'Say what to do about it: --rerun or --skip (`step`).';
    throw new Failure('wrong_state', record.error?.replace(/ See what it did.*/, '') ?? 'A step was cut off.', next);
  }
  for (const frame of frames) {
    const failure = frame.get<{ code: string }>('failure');
    if (frame.get('reported')) frame.set('reported', undefined);
    if (!failure && !frame.get('cut')) continue;
    if (!choice && failure?.code === 'timeout' && frame.get('listens')) frame.set('failure', undefined);
    else frame.clear();
    if (choice === 'skip') frame.set('skip', true);
  }
  const visit = memory.child('visit');
  if (visit.get('handled')) {
    for (const name of ['handled', 'trouble']) visit.set(name, undefined);
    visit.drop('handler');
  }
  memory.set('wakes', true);
  // Until it has a hierarchy, which keeps its own, a run takes the credentials of whoever resumes it.
  if (record.roots.length === 0) secretsFile(home, runId).write({ ...secrets, origin });
  const stages = record.stages.map((stage) =>
    stage.id === record.stage ? { ...stage, status: 'running' as const } : stage,
  );
  journal.note({
    status: 'running',
    error: undefined,
    ended: undefined,
    stages: memory.get('over') ? record.stages : stages,
  });
  journal.log('info', 'Resumed');
  const { record: resumed } = journal;
  await journal.store((draft) => recordRunEvent(draft, resumed, 'resumed'));
}
