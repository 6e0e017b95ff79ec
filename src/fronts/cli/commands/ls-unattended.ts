import type { InputOf, ResultOf, Session } from '../../client/session.ts';
import { withProgress } from '../progress.ts';

/** `list`, once the hub has fetched what happened on VMs that stopped while it was away. */
export async function listAfterFetching(session: Session, filters: InputOf<'list'>): Promise<ResultOf<'list'>> {
  const listed = await session.call('list', filters);
  const { fetching } = listed;
  if (!fetching) return listed;
  const waitFor = async (environment: string) => {
    const [first] = (await session.call('list', { environment })).instances.filter(({ unattended }) => unattended);
    // If it fails, the listing says what is known.
    if (first) await session.call('pull', { instanceId: first.instanceId }).catch(() => {});
  };
  await withProgress(`Starting ${fetching.join(', ')} to fetch what happened there`, () =>
    Promise.all(fetching.map(waitFor)),
  );
  return session.call('list', filters);
}
