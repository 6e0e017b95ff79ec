import type { EngineEvent } from '@pulumi/pulumi/automation/index.js';
import { Failure, messageOf } from '../../platform/failure.ts';
import type { Cloud } from './cloud.ts';
import { type Job, logFile, type Step } from './job.ts';
import { lockedBy, lockHolderIn } from './lock.ts';

const VERBS: Record<string, string> = {
  create: 'Creating',
  'create-replacement': 'Replacing',
  update: 'Updating',
  delete: 'Deleting',
};

/** Turns the engine's events into progress, a plan, and an error of a few lines. */
export class EngineEvents {
  readonly steps: Step[] = [];
  readonly #errors: string[] = [];

  constructor(
    private readonly cloud: Cloud,
    private readonly job: Job,
    private readonly progress: (message: string) => void,
  ) {}

  readonly options = {
    color: 'never' as const,
    onOutput: (text: string) => void process.stderr.write(text),
    onEvent: ({ resourcePreEvent, diagnosticEvent }: EngineEvent) => {
      if (diagnosticEvent?.severity === 'error') this.#errors.push(diagnosticEvent.message);
      if (!resourcePreEvent?.metadata.type.startsWith(`${this.cloud.plugin}:`)) return;
      const { op: operation, type: token, urn } = resourcePreEvent.metadata;
      const kind = token.replace(/.*:/, '');
      const step = { operation, type: this.cloud.nouns[kind] ?? kind.toLowerCase(), name: urn.replace(/.*::/, '') };
      if (!VERBS[operation]) return;
      this.steps.push(step);
      if (!resourcePreEvent.planning) this.progress(`${VERBS[operation]} the ${step.type} ${step.name}`);
    },
  };

  failure(error: unknown): Failure {
    if (error instanceof Failure) return error;
    const { subject } = this.job;
    const output = messageOf(error);
    process.stderr.write(`${output}\n`);
    const holder = lockHolderIn(output);
    if (holder) return lockedBy(holder, subject);
    if (/incorrect passphrase/.test(output)) {
      const next = 'Set PULUMI_CONFIG_PASSPHRASE to the one that it was made with.';
      return new Failure('missing_credential', `The Pulumi passphrase does not open the stack of ${subject}.`, next);
    }
    const cause = this.#errors[0] ?? /error: (.*)/.exec(output)?.[1] ?? output;
    return this.cloud.explain({ subject, cause, output, seeLog: `Pulumi's log is ${logFile(this.job)}.` });
  }
}
