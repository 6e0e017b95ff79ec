import * as z from 'zod';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import type { HierarchyRecord } from '../../../state/store/records.ts';
import type { Context } from '../operation.ts';

export const rootInput = z.strictObject({ instanceId: fields.instanceId.describe("The root's id or name") });

/** A hierarchy keeps its id when its first root has been terminated. */
export function hierarchyOfRoot({ state, roster }: Context, idOrName: string): HierarchyRecord {
  const hierarchy = state.get('hierarchies', idOrName);
  if (hierarchy) return hierarchy;
  const instance = roster.get(idOrName);
  if (!instance.parentId) return roster.hierarchyOf(instance);
  const next = `This acts on a whole hierarchy: name ${instance.hierarchyId}.`;
  throw new Failure('invalid_argument', `${instance.id} is not a root.`, next);
}
