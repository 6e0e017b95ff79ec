import * as z from 'zod';
import { activities, MAX_TEXT_BYTES, outcomes, roles } from './vocabulary.ts';

// Arguments and result fields that several operations and the settings share.

export const instanceId = z.string().min(1).max(200).describe("An instance's id, or a root's name");
export const role = z.enum(roles);
export const activity = z.enum(activities);
export const outcome = z.enum(outcomes);
export const notices = z.array(z.string()).describe('Things that the operator should be told');

export const text = z.string().refine((value) => Buffer.byteLength(value) <= MAX_TEXT_BYTES, {
  error: 'is over the limit of 1 MiB; put it in a file and name the file',
});
export const message = text.refine((value) => value.trim() !== '', { error: 'must not be empty' });

export const path = z
  .string()
  .min(1)
  .max(4096)
  .regex(/^\P{Cc}*$/u, { error: 'must not hold control characters' });

export const name = z.string().regex(/^[A-Za-z0-9][\w-]{0,39}$/, {
  error: 'takes 1 to 40 letters, digits, "-" and "_", and starts with a letter or digit',
});

/** A model, an image or a git ref: one word that cannot be taken for an option. */
export const word = z.string().regex(/^[^\s-]\S{0,299}$/, {
  error: 'must be one word of at most 300 characters that does not start with "-"',
});

export const models = z.strictObject({
  executive: word.optional(),
  manager: word.optional(),
  specialist: word.optional(),
});

export const phase = z.literal([1, 2, 3]);

export const imageSources = z.strictObject({
  baseImage: word.optional().describe('A Debian or Ubuntu image to build on'),
  npmRegistry: z.url().optional().describe('The npm registry to install Claude Code from'),
  caBundle: path.optional().describe('A PEM file of further certificate authorities'),
});

/** What is wrong with a value, as the rest of a sentence that starts with its name. */
export function describeIssue(issue: z.core.$ZodIssue): string {
  if (issue.code === 'unrecognized_keys') {
    return `${issue.keys.map((key) => `"${[...issue.path, key].join('.')}"`).join(', ')} is not known`;
  }
  const subject = issue.path.length > 0 ? `"${issue.path.join('.')}"` : 'the whole';
  if (issue.input === undefined) return `${subject} is required`;
  if (issue.code === 'invalid_value') return `${subject} must be one of ${issue.values.join(', ')}`;
  if (issue.code === 'invalid_type')
    return `${subject} must be ${/^[aeiou]/.test(issue.expected) ? 'an' : 'a'} ${issue.expected}`;
  return /^[a-z]/.test(issue.message) ? `${subject} ${issue.message}` : `${subject}: ${issue.message.toLowerCase()}`;
}
