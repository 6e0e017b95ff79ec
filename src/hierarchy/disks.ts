import { Failure, type FailureCode } from '../platform/failure.ts';
import { foldersOnFullDisks } from '../platform/files/full-disks.ts';
import type { Uses } from './services.ts';

type Needs = Uses<'home' | 'state' | 'environments'>;

export interface FullDisk {
  /** Undefined for a disk of the hub's own machine. */
  environment?: string;
  notice: string;
}

const LOOK_MS = 2000;
/** An agent that has filled a disk may clear it again by itself. */
const PATIENCE_MS = 10_000;
/** A full disk shows as any of these, in words such as "index file smaller than expected". */
const OBSCURE: FailureCode[] = ['git_failed', 'unsaved_work', 'startup_failed', 'setup_failed', 'internal'];

/** The full disks that these hierarchies need, or with none given, those that anything needs. */
export async function fullDisks({ home, state, environments }: Needs, hierarchyIds?: string[]): Promise<FullDisk[]> {
  const all = [...state.all('hierarchies'), ...state.all('delegations')];
  const chosen = all.filter(({ id }) => hierarchyIds?.includes(id) ?? true);
  const folders = await foldersOnFullDisks([...new Set([home.state, ...chosen.map(({ workDir }) => workDir)])]);
  const ofHub = folders.map((folder): FullDisk => {
    const effect =
      folder === home.state ? 'Nothing new is stored, so what is shown may be out of date.' : 'No work can be saved.';
    return { notice: `The disk that holds ${folder} is full. ${effect} Free some space there.` };
  });

  const names = hierarchyIds ? chosen.map(({ environment }) => environment) : [...state.table('environments').keys()];
  // On `local` the relay sees the same disks.
  const ofEnvironments = [...new Set(names)].flatMap((environment) =>
    environments
      .fullDisks(environment)
      .filter(() => ofHub.length === 0 || !environments.capabilities(environment).isHost)
      .map((folder) => {
        const next = `Free some space there, for example with \`tmux-claude env shell ${environment}\`.`;
        return { environment, notice: `The disk that holds ${folder} in ${environment} is full. ${next}` };
      }),
  );
  return [...ofHub, ...ofEnvironments];
}

/** The same failure, with any full disk named beside it. */
export async function blameFullDisk(services: Needs, failure: Failure): Promise<Failure> {
  const disks = OBSCURE.includes(failure.code) ? await fullDisks(services) : [];
  if (disks.length === 0) return failure;
  return new Failure(failure.code, failure.message, [...disks.map(({ notice }) => notice), failure.next].join(' '));
}

/** For a wait: `onFull` hears of each full disk once, and `onLasting` when one stays so. Returns how to end this. */
export function watchDisks(
  services: Needs,
  hierarchyIds: string[],
  { onFull, onLasting }: { onFull(notice: string): void; onLasting(): void },
): () => void {
  const since = new Map<string, number>();
  const look = async () => {
    const notices = (await fullDisks(services, hierarchyIds)).map(({ notice }) => notice);
    for (const notice of since.keys()) if (!notices.includes(notice)) since.delete(notice);
    for (const notice of notices.filter((each) => !since.has(each))) {
      since.set(notice, Date.now());
      onFull(notice);
    }
    if ([...since.values()].some((time) => Date.now() - time >= PATIENCE_MS)) onLasting();
  };
  const timer = setInterval(() => void look(), LOOK_MS);
  return () => clearInterval(timer);
}
