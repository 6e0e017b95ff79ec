import * as z from 'zod';
import { delegationOf } from '../../../hierarchy/delegation.ts';
import type { Uses } from '../../../hierarchy/services.ts';
import { Failure } from '../../../platform/failure.ts';

export const target = z.string().min(1).max(200).describe("An environment's name, or the id of an instance in it");

/** Needs no link, so it also serves for an environment that is stopped. */
export function findTarget(
  { state, roster }: Uses<'state' | 'roster'>,
  name: string,
): { environment: string; hierarchyId?: string } {
  if (state.get('environments', name)) return { environment: name };
  const instance = roster.find(name);
  if (instance) return { environment: roster.hierarchyOf(instance).environment, hierarchyId: instance.hierarchyId };
  const delegation = delegationOf(state, name);
  if (delegation) return { environment: delegation.environment, hierarchyId: delegation.id };
  const next = 'See `tmux-claude ls` and `tmux-claude env ls`.';
  throw new Failure('not_found', `There is no instance or environment named ${name}.`, next);
}
