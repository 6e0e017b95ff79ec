import type { EngineEvent } from '@pulumi/pulumi/automation/index.js';
import { Failure, messageOf } from '../../platform/failure.ts';
import { explain } from '../providers/gcp/google/explain.ts';
import { type Job, logFile, type Step } from './job.ts';
import { holderIn, lockedBy } from './lock.ts';

const NOUNS: Record<string, string> = {
  Firewall: 'firewall rule',
  Account: 'service account',
  IAMCustomRole: 'role',
  IAMMember: 'grant',
};
const VERBS: Record<string, string> = {
  create: 'Creating',
  'create-replacement': 'Replacing',
  update: 'Updating',
  delete: 'Deleting',
};

/** Turns the engine's events into progress, a plan, and an error of a few lines. */
export class Commentary {
  readonly steps: Step[] = [];
  readonly #errors: string[] = [];

  constructor(
    private readonly job: Job,
    private readonly progress: (message: string) => void,
  ) {}

  readonly options = {
    color: 'never' as const,
    onOutput: (text: string) => void process.stderr.write(text),
    onEvent: ({ resourcePreEvent, diagnosticEvent }: EngineEvent) => {
      if (diagnosticEvent?.severity === 'error') this.#errors.push(diagnosticEvent.message);
      if (!resourcePreEvent?.metadata.type.startsWith('gcp:')) return;
      const { op: operation, type: token, urn } = resourcePreEvent.metadata;
      const kind = token.replace(/.*:/, '');
      const step = { operation, type: NOUNS[kind] ?? kind.toLowerCase(), name: urn.replace(/.*::/, '') };
      if (!VERBS[operation]) return;
      this.steps.push(step);
      if (!resourcePreEvent.planning) this.progress(`${VERBS[operation]} the ${step.type} ${step.name}`);
    },
  };

  failure(error: unknown): Failure {
    if (error instanceof Failure) return error;
    const { subject } = this.job;
    const dump = messageOf(error);
    process.stderr.write(`${dump}\n`);
    const holder = holderIn(dump);
    if (holder) return lockedBy(holder, subject);
    if (/marked for protection|because it is protected/.test(dump)) {
      const next = `Keep its project, zone and disk type, and do not shrink it. \`tmux-claude vm terminate ${subject}\` gives it up.`;
      return new Failure('wrong_state', `That would replace the disk of ${subject}, and lose what is on it.`, next);
    }
    if (/incorrect passphrase/.test(dump)) {
      const next = 'Set PULUMI_CONFIG_PASSPHRASE to the one that it was made with.';
      return new Failure('missing_credential', `The Pulumi passphrase does not open the stack of ${subject}.`, next);
    }
    const cause = this.#errors[0] ?? /error: (.*)/.exec(dump)?.[1] ?? dump;
    return explain(cause, `Pulumi's log is ${logFile(this.job)}.`);
  }
}
