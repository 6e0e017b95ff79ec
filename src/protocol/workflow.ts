import * as z from 'zod';

export const presets = ['default', 'debug', 'review', 'phase'] as const;
export type Preset = (typeof presets)[number];

/** `interrupted`: a step was cut off that may have had an effect, and the operator must say what to do about it. */
export const runStatuses = ['running', 'completed', 'failed', 'timed_out', 'interrupted', 'cancelled'] as const;
export type RunStatus = (typeof runStatuses)[number];

export const runId = z.string().min(1).max(40).describe('From `workflow_run` or `workflow_list`');

export const problem = z.object({
  severity: z.enum(['error', 'warning']),
  file: z.string(),
  line: z.int(),
  column: z.int(),
  message: z.string(),
  suggestion: z.string().optional(),
});
export type Problem = z.infer<typeof problem>;

export const stageState = z.object({
  id: z.string(),
  name: z.string().optional(),
  status: z.enum(['pending', 'running', 'completed', 'failed', 'timed_out', 'skipped']),
});
export type StageState = z.infer<typeof stageState>;

export const logLevels = ['debug', 'info', 'warn', 'error'] as const;
export const logLine = z.object({ sequence: z.int(), at: z.string(), level: z.enum(logLevels), text: z.string() });
export type LogLine = z.infer<typeof logLine>;

export const savedFile = z.object({ path: z.string(), size: z.number() });
export type SavedFile = z.infer<typeof savedFile>;

export const runSummary = z.object({
  runId: z.string(),
  name: z.string(),
  file: z.string(),
  status: z.enum(runStatuses),
  stage: z.string().optional().describe('The one that it is in, or ended in'),
  steps: z.int().describe('The stages and actions that it has done'),
  workDir: z.string(),
  environment: z.string().optional(),
  instanceId: z.string().optional().describe('The root of its hierarchy, as long as that is up'),
  branch: z.string().optional(),
  error: z.string().optional(),
  started: z.string(),
  ended: z.string().optional(),
});
export type RunSummary = z.infer<typeof runSummary>;

export function describeProblem({ severity, file, line, column, message, suggestion }: Problem): string {
  return `${file}:${line}:${column}: ${severity}: ${message}${suggestion ? ` ${suggestion}` : ''}`;
}
