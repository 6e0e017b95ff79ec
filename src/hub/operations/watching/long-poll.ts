import * as z from 'zod';

/** The arguments of a read that can wait for news. */
export const longPoll = {
  cursor: z.string().max(200).optional().describe('From an earlier call'),
  waitSeconds: z.number().min(0).max(600).default(0).describe('How long to wait if nothing is new'),
};
