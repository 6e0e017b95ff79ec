import * as z from 'zod';

// What a workflow has done inside its environment. The relay imports only types from here.

type Variables = Record<string, string>;

export interface WebRequest {
  url: string;
  method: string;
  headers: Variables;
  body?: string;
  /** Sends a multipart form in place of `body`. */
  upload?: { path: string; field: string; fields: Variables };
  /** Writes a successful response to this file. */
  saveTo?: string;
  variables: Variables;
}

/** Paths are absolute. */
export interface WorkflowJobs {
  script: { script: string; args: string[]; cwd: string; variables: Variables; stdin: string };
  write: { path: string; text: string; append: boolean };
  read: { path: string };
  remove: { path: string };
  makeFolder: { path: string };
  copy: { source: string; destination: string };
  list: { path: string };
  inspect: { path: string };
  request: WebRequest;
  /** What an instance has said since the message `after`, or else since its last prompt; never before `cursor`. */
  replies: { instanceId: string; after?: string; cursor?: string };
}

const size = z.object({ size: z.number() });
const kind = { isFile: z.boolean(), isDirectory: z.boolean() };

export const jobReplies = {
  script: z.object({ code: z.int(), stdout: z.string(), stderr: z.string(), truncated: z.boolean() }),
  write: size,
  read: size.extend({ text: z.string() }),
  remove: z.object({ existed: z.boolean() }),
  makeFolder: z.null(),
  copy: size,
  list: z.array(z.object({ name: z.string(), ...kind })),
  inspect: size.extend({ ...kind, modified: z.string() }).nullable(),
  request: size.extend({ status: z.int(), headers: z.record(z.string(), z.string()), body: z.string() }),
  replies: z.object({ texts: z.array(z.string()), cursor: z.string().max(200) }),
} satisfies Record<keyof WorkflowJobs, z.ZodType>;

export type JobName = keyof WorkflowJobs;
export type JobReply<N extends JobName> = z.infer<(typeof jobReplies)[N]>;
