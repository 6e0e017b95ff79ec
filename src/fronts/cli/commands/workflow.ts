import { Command, Option } from 'commander';
import { Failure } from '../../../platform/failure.ts';
import { describeProblem, type Problem, presets, runStatuses } from '../../../protocol/workflow.ts';
import type { InputOf, Session } from '../../client/session.ts';
import { dataCommand, type FlagsOf, type JsonFlag, plainCommand, textFrom, withFlags } from '../arguments.ts';
import { oneLine, paint, plural, print, printJson, printRemark, printTable, sanitize } from '../output.ts';
import { workflowFlags, workflowInput, workflowSource } from './workflow-flags.ts';
import {
  copyFiles,
  type FollowFlags,
  follow,
  lineOf,
  printEnding,
  RUN_EXIT_CODE_HELP,
  statusStyle,
} from './workflow-follow.ts';

const OUTPUT_FLAG = ['-o, --output <folder>', 'copy the files that it has saved there'] as const;

export function addWorkflow(program: Command, session: Session): void {
  const workflow = plainCommand(
    program,
    'workflow',
    'run YAML workflows of prompts, scripts and other actions',
    'workflow run review.yaml',
  );

  dataCommand(
    workflow,
    'validate <files...>',
    'check workflow files without running them',
    'workflow validate review.yaml',
  )
    .option('--strict', 'fail on warnings too')
    .action(async (files, { json, strict }) => {
      const results = [];
      for (const file of files) {
        const result = await session.call('workflow_validate', await workflowSource(file));
        results.push({ file, ...result });
        if (!result.valid || (strict && result.problems.length > 0)) process.exitCode = 1;
        if (json) continue;
        for (const problem of result.problems) print(paint(styleOf(problem), sanitize(describeProblem(problem))));
        const warnings = result.problems.length > 0 ? `, with ${plural(result.problems.length, 'warning')}` : '';
        print(`${sanitize(file)} is ${result.valid ? `valid${warnings}` : 'not valid'}.`);
      }
      if (json) printJson(results.length === 1 ? results[0] : results);
    });

  const examples = ['workflow run review.yaml --env docker', 'workflow run fix.yaml --input issue=42 --dry-run'];
  const runCommand = dataCommand(workflow, 'run <file>', 'run a workflow and follow it; - is stdin', ...examples);
  withFlags(runCommand, runFlags())
    .addHelpText('after', RUN_EXIT_CODE_HELP)
    .action(async (file, flags) =>
      run(session, { ...(await workflowInput(flags)), ...(await workflowSource(file)) }, flags),
    );

  dataCommand(workflow, 'ls', 'list runs, newest first', 'workflow ls --status running')
    .alias('list')
    .addOption(new Option('--status <status>', 'only those').choices(runStatuses))
    .action(async ({ json, status }) => {
      const { runs } = await session.call('workflow_list', { status });
      if (json) return printJson(runs);
      if (runs.length === 0) return print('No runs. Start one with `tmux-claude workflow run FILE`.');
      const rows = runs.map(({ runId, status, stage = '', steps, environment = '', started, name }) => [
        runId,
        paint(statusStyle(status), status),
        oneLine(stage),
        String(steps),
        environment,
        new Date(started).toLocaleString('sv').slice(0, 16),
        oneLine(name),
      ]);
      printTable(['RUN', 'STATUS', 'STAGE', 'STEPS', 'ENVIRONMENT', 'STARTED', 'WORKFLOW'], rows);
    });

  dataCommand(workflow, 'status [run]', 'show a run (default: the latest)', 'workflow status wf_1a2b3c4d --wait')
    .option('--wait', 'follow it to its end')
    .option(...OUTPUT_FLAG)
    .addHelpText('after', RUN_EXIT_CODE_HELP.replace('codes', 'codes with --wait'))
    .action(async (given, flags) => {
      const runId = given ?? (await session.call('workflow_list', {})).runs[0]?.runId;
      if (!runId)
        throw new Failure('not_found', 'There are no runs.', 'Start one with `tmux-claude workflow run FILE`.');
      if (flags.wait) process.exitCode = await follow(session, runId, flags);
      else await show(session, runId, flags);
    });

  dataCommand(workflow, 'resume <run>', 'go on with a run that has stopped', 'workflow resume wf_1a2b3c4d --rerun')
    .addOption(new Option('--rerun', 'do the step that it stopped at again').conflicts('skip'))
    .option('--skip', 'go on after that step')
    .option('-d, --detach', 'return at once')
    .option(...OUTPUT_FLAG)
    .addHelpText('after', RUN_EXIT_CODE_HELP)
    .action(async (runId, flags) => {
      const { cursor } = await session.call('workflow_status', { runId });
      const resumed = await session.call('workflow_resume', {
        runId,
        step: flags.rerun ? 'rerun' : flags.skip ? 'skip' : undefined,
      });
      if (!flags.detach) process.exitCode = await follow(session, runId, flags, cursor);
      else if (flags.json) printJson(resumed);
      else print(`${runId} goes on.`);
    });

  dataCommand(workflow, 'cancel <run>', 'stop a run for good, and take it down', 'workflow cancel wf_1a2b3c4d').action(
    async (runId, { json }) => {
      const cancelled = await session.call('workflow_cancel', { runId });
      if (json) printJson(cancelled);
      else printEnding(await session.call('workflow_status', { runId }));
    },
  );

  plainCommand(
    workflow,
    'schema',
    'print the JSON Schema of workflow files',
    'workflow schema > workflow.schema.json',
  ).action(async () => printJson((await session.call('workflow_schema', {})).schema));
}

export function addTask(program: Command, session: Session): void {
  const examples = ['task "Add a --verbose flag"', 'task "Login fails after a restart" --preset debug'];
  const command = dataCommand(
    program,
    'task [text]',
    'take one task through the stages of a bundled workflow',
    ...examples,
  )
    .addOption(new Option('-p, --preset <name>', 'which workflow').choices(presets).default('default'))
    .option('--task-file <file>', 'read the task from a file, or from stdin with -');
  withFlags(command.addHelpText('after', RUN_EXIT_CODE_HELP), runFlags()).action(async (text, flags) => {
    const task = await textFrom(text, flags.taskFile, '--task-file');
    if (!task?.trim())
      throw new Failure('invalid_argument', 'There is no task.', 'Give one as an argument, or with --task-file.');
    const input = await workflowInput({ ...flags, taskFile: undefined });
    await run(session, { ...input, preset: flags.preset, inputs: { ...flags.input, task } }, flags);
  });
}

function runFlags() {
  const own = new Command()
    .option('--dry-run', 'check it and show what it would do')
    .addOption(new Option('-d, --detach', 'return once it has started').conflicts('output'))
    .option(...OUTPUT_FLAG);
  return withFlags(own, workflowFlags());
}

async function run(
  session: Session,
  input: InputOf<'workflow_run'>,
  flags: FlagsOf<typeof runFlags> & JsonFlag,
): Promise<void> {
  const started = await session.call('workflow_run', { ...input, dryRun: flags.dryRun });
  const { runId, name, warnings, plan = [] } = started;
  if (flags.json && (flags.detach || !runId)) return printJson(started);
  for (const warning of warnings) printRemark(describeProblem(warning), 'yellow');
  if (!runId) return print(sanitize([`${name} would do this. Nothing was started.`, ...plan].join('\n')));
  if (!flags.json) print(`${paint('bold', runId)} runs ${oneLine(name)}`);
  if (flags.detach) print(paint('dim', `Next: tmux-claude workflow status ${runId} --wait`));
  else process.exitCode = await follow(session, runId, flags);
}

async function show(session: Session, runId: string, flags: FollowFlags): Promise<void> {
  const found = await session.call('workflow_status', { runId });
  const status = { ...found, filesFolder: await copyFiles(session, found, flags.output) };
  if (flags.json) return printJson(status);
  print(`${oneLine(status.name)}${status.environment ? `, in ${status.environment}` : ''}`);
  const rows = status.stages.map(({ id, status, name = '' }) => [
    oneLine(id),
    paint(statusStyle(status), status),
    oneLine(name),
  ]);
  printTable(['STAGE', 'STATUS', 'NAME'], rows);
  print(['', ...status.log.map((line) => lineOf(line, status.started, process.stdout)), ''].join('\n'));
  printEnding(status);
}

function styleOf({ severity }: Problem) {
  return severity === 'error' ? 'red' : 'yellow';
}
