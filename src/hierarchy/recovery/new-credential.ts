import { recordEvent } from '../../state/store/history.ts';
import type { HierarchyRecord } from '../../state/store/records.ts';
import type { Credential } from '../credentials.ts';
import type { Uses } from '../services.ts';

/** Gives a hierarchy another credential. Each instance takes it up once it is between turns. Resolves with them. */
export function replaceCredential(
  services: Uses<'state' | 'credentials' | 'roster'>,
  { id }: HierarchyRecord,
  credential: Credential,
) {
  const { state, roster, credentials } = services;
  return state.change((draft) => {
    const hierarchy = draft.get('hierarchies', id);
    if (!hierarchy) return [];
    credentials.keep(id, credential);
    draft.put('hierarchies', id, { ...hierarchy, credential: credential.label });
    const members = roster.members(id).map((member) => member.id);
    const oldCredential = draft.next('credential');
    for (const member of members) draft.patch('instances', member, { oldCredential });
    const text = `${id} now uses ${credential.label}.`;
    recordEvent(draft, {
      type: 'hierarchy.reauthenticated',
      text,
      environment: hierarchy.environment,
      hierarchyId: id,
    });
    return members;
  });
}
