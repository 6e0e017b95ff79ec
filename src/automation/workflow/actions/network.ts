import * as z from 'zod';
import { withDeadline } from '../../../platform/async/deadline.ts';
import { Failure } from '../../../platform/failure.ts';
import { path } from '../../../protocol/fields.ts';
import type { WebRequest } from '../../../protocol/workflow-jobs.ts';
import { runJob } from '../engine/remote-job.ts';
import { toSave } from '../engine/saved-files.ts';
import { StepFailure } from '../engine/step-endings.ts';
import { pathIn, variablesOf } from '../engine/workplace.ts';
import { jsonOrText } from '../expression/values.ts';
import { texts, timeout } from '../format/schema.ts';
import { stepDeadline } from '../limits.ts';
import { action, type StepContext } from './action.ts';

const SHOWN_CHARACTERS = 300;

const url = z.string().min(1).max(100_000);
const headers = texts.default({});
const once = { needs: 'environment', repeat: 'never' } as const;
const chat = {
  message: z.string(),
  webhook_url: url.optional(),
  url: url.optional(),
  username: z.string().default('Workflow Bot'),
  timeout: timeout.default(30),
};

interface RequestOptions extends Partial<Pick<WebRequest, 'method' | 'headers' | 'upload' | 'saveTo'>> {
  url: string;
  timeout: number;
  body?: unknown;
  params?: Record<string, string>;
  allow_errors?: boolean;
  expect_status?: number | number[];
}

async function send({ run, signal }: StepContext, options: RequestOptions) {
  const { method = 'POST', upload, saveTo, body, expect_status } = options;
  const target = URL.parse(options.url);
  if (!target || !/^https?:$/.test(target.protocol))
    throw new Failure(
      'invalid_argument',
      `"${run.journal.forDisplay(options.url, 100)}" is no http or https URL.`,
      'Correct it.',
    );
  for (const [name, value] of Object.entries(options.params ?? {})) target.searchParams.append(name, value);
  const isData = body !== undefined && typeof body !== 'string';
  const named = Object.entries(options.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  const request: WebRequest = {
    url: target.href,
    method: method.toUpperCase(),
    upload,
    saveTo,
    variables: await variablesOf(run),
    headers: { ...(isData && { 'content-type': 'application/json' }), ...Object.fromEntries(named) },
    body: isData ? JSON.stringify(body) : body,
  };
  const { status, size, ...response } = await withDeadline(stepDeadline(options.timeout, signal), (either) =>
    runJob(run, 'request', request, either),
  );
  const success = expect_status === undefined ? status < (saveTo ? 300 : 400) : [expect_status].flat().includes(status);
  const result = { status, headers: response.headers, body: parsed(response), success };
  // The rest of a webhook's address is its secret.
  run.journal.log('debug', `${request.method} ${target.origin}: ${status}`);
  if (success) return { result, size };
  const error = `${target.origin} answered ${status}${expect_status === undefined ? '' : `, not ${expect_status}`}.`;
  if (options.allow_errors) return { result: { ...result, error }, size };
  const message = `${error} ${run.journal.forDisplay(response.body.trim(), SHOWN_CHARACTERS)}`.trim();
  throw new StepFailure({ code: 'wrong_state', message, next: '' }, result);
}

function parsed({ body, headers }: { body: string; headers: Record<string, string> }): unknown {
  return /json/.test(headers['content-type'] ?? '') || /^\s*[[{]/.test(body) ? jsonOrText(body) : body;
}

export const networkActions = {
  http_request: action({
    description: "Make a request from the run's environment",
    input: z.object({
      url,
      method: z
        .string()
        .regex(/^[A-Za-z]+$/, { error: 'must be one such as GET or POST' })
        .default('GET'),
      headers,
      body: z.unknown().optional().describe('Text, or data to send as JSON'),
      params: texts.optional(),
      timeout: timeout.default(30),
      allow_errors: z.boolean().default(false),
      expect_status: z
        .union([z.coerce.number<string | number>().int(), z.array(z.coerce.number<string | number>().int())])
        .optional(),
    }),
    needs: 'environment',
    repeat: ({ method }) => (/^(GET|HEAD|OPTIONS)$/i.test(String(method)) ? 'safe' : 'never'),
    run: async (options, ctx) => (await send(ctx, options)).result,
  }),

  webhook: action({
    description: 'POST JSON',
    input: z.object({
      url,
      payload: z.unknown().optional(),
      message: z.string().optional(),
      headers,
      timeout: timeout.default(30),
    }),
    ...once,
    async run({ payload, message, ...options }, ctx) {
      const { id: run_id, workflow } = ctx.run;
      const body = payload ?? { workflow: workflow.name, run_id, timestamp: new Date().toISOString(), message };
      return (await send(ctx, { ...options, body })).result;
    },
  }),

  slack_notify: action({
    description: 'Post to a Slack webhook',
    input: z.object({
      ...chat,
      icon: z.string().default(':robot_face:'),
      channel: z.string().optional(),
      attachments: z.array(z.unknown()).optional(),
    }),
    oneOf: ['webhook_url', 'url'],
    ...once,
    async run({ webhook_url, url = '', timeout, message: text, icon: icon_emoji, ...rest }, ctx) {
      return (await send(ctx, { url: webhook_url ?? url, timeout, body: { text, icon_emoji, ...rest } })).result;
    },
  }),

  discord_notify: action({
    description: 'Post to a Discord webhook',
    input: z.object({ ...chat, avatar_url: url.optional(), embeds: z.array(z.unknown()).optional() }),
    oneOf: ['webhook_url', 'url'],
    ...once,
    async run({ webhook_url, url = '', timeout, message: content, ...rest }, ctx) {
      return (await send(ctx, { url: webhook_url ?? url, timeout, body: { content, ...rest } })).result;
    },
  }),

  download_file: action({
    description: 'Save a response as a file',
    input: z.object({ url, destination: path, headers, timeout: timeout.default(300) }),
    needs: 'environment',
    repeat: 'safe',
    async run({ destination, ...options }, ctx) {
      const saveTo = toSave(ctx.run, destination);
      const { size } = await send(ctx, { ...options, method: 'GET', saveTo });
      return { downloaded: true, url: options.url, destination, size };
    },
  }),

  upload_file: action({
    description: 'POST a file as a multipart form',
    input: z.object({
      url,
      file_path: path,
      field_name: z.string().default('file'),
      fields: texts.default({}),
      headers,
      timeout: timeout.default(300),
    }),
    ...once,
    async run({ file_path, field_name: field, fields, ...options }, ctx) {
      const { result } = await send(ctx, { ...options, upload: { path: pathIn(ctx.run, file_path), field, fields } });
      return { uploaded: true, status: result.status, url: options.url, file_path, response: result.body };
    },
  }),
};
