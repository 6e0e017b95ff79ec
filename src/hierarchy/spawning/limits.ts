import { Failure } from '../../platform/failure.ts';
import { type Role, roles } from '../../protocol/vocabulary.ts';
import type { HierarchyRecord, InstanceRecord } from '../../state/store/records.ts';

type Member = Pick<InstanceRecord, 'id' | 'role' | 'parentId'>;

/** Fails unless `parent` may have one more child of this role. */
export function checkRoom(
  role: Role,
  parent: Member,
  members: Member[],
  { limits, solo }: Pick<HierarchyRecord, 'limits' | 'solo'>,
) {
  if (roles.indexOf(role) <= roles.indexOf(parent.role)) {
    const next = 'An executive can have managers and specialists, and a manager can have specialists.';
    throw new Failure('invalid_argument', `${parent.id} cannot be the parent of ${article(role)}.`, next);
  }
  if (solo) throw new Failure('forbidden', `${parent.id} works alone.`, 'Start a hierarchy without `solo`.');

  const requireBelow = (count: number, key: keyof typeof limits, what: string) => {
    if (count < limits[key]) return;
    const next = `Terminate one that is done, or raise "limits.${key}" in the settings for the next hierarchy.`;
    throw new Failure('limit_reached', `The limit of ${limits[key]} ${what} is reached.`, next);
  };
  const peers = members.filter((member) => member.role === role);
  const siblings = peers.filter(({ parentId }) => parentId === parent.id);
  if (role === 'manager') requireBelow(peers.length, 'managers', 'managers in one hierarchy');
  else requireBelow(siblings.length, 'specialistsPerManager', `specialists under ${parent.id}`);
  requireBelow(members.length, 'instances', 'instances in one hierarchy');
}

function article(role: Role): string {
  return role === 'executive' ? 'an executive' : `a ${role}`;
}
