import { Failure } from '../../../platform/failure.ts';
import type { Address } from '../provider.ts';
import type { Run } from './inspect-machine.ts';

// All that we keep on the machine is in one folder under this one.
const PARENT = '.tmux-claude';
const TAKEN = 73;

const MAKE = `
umask 077
folder=$HOME/${PARENT}/$0
printf %s "$folder"
[ ! -e "$folder" ] || exit ${TAKEN}
mkdir -p "$folder" && printf %s "$1" >"$folder/PATH" || { rm -rf "$folder"; exit 1; }`;

const ON_PATH = '[ ! -s "$0/PATH" ] || PATH=$(cat "$0/PATH"); export PATH';

// The relay has ended the instances, unless it could not be started. Some tools leave read-only folders.
// A byte for each file shows that the removal of a large folder advances.
const REMOVE = `
[ -e "$0" ] || exit 0
${ON_PATH}
tmux -S "$0/tmux.sock" kill-server 2>/dev/null
rm -rfv "$0" 2>/dev/null | tr -cd '\\n'
[ ! -e "$0" ] || { chmod -R u+rwX "$0"; rm -rf "$0"; } || exit
rmdir "\${0%/*}" 2>/dev/null || true`;

/** Resolves with its path. */
export async function makeFolder(run: Run, label: string, id: string, path: string): Promise<string> {
  const { code, stdout: folder, stderr } = await run(['/bin/sh', '-c', MAKE, id, path]);
  if (code === 0) return folder;
  if (code !== TAKEN) throw cannot(`${folder} cannot be made on ${label}`, stderr);
  const next = 'Choose another name, or remove that folder if it holds no work.';
  throw new Failure('already_exists', `${label} still has ${folder} from an earlier environment of this name.`, next);
}

export async function hasFolder(run: Run, address: Address): Promise<boolean> {
  return (await run(['/bin/sh', '-c', 'test -d "$0"', folderOf(address)])).code === 0;
}

export async function storePath(run: Run, address: Address, path: string): Promise<void> {
  await run(['/bin/sh', '-c', 'printf %s "$1" >"$0/PATH.new" && mv "$0/PATH.new" "$0/PATH"', folderOf(address), path]);
}

/** The command, to be looked up on the stored PATH. */
export function onStoredPath(address: Address, command: string[]): string[] {
  return ['/bin/sh', '-c', `${ON_PATH}; exec "$@"`, folderOf(address), ...command];
}

export async function removeFolder(run: Run, address: Address): Promise<void> {
  const { code, stderr } = await run(['/bin/sh', '-c', REMOVE, folderOf(address)]);
  if (code !== 0) throw cannot(`${address.folder} cannot be removed from ${address.destination}`, stderr);
}

function folderOf({ folder, id }: Address): string {
  if (id && folder?.endsWith(`/${PARENT}/${id}`)) return folder;
  throw new Failure('store_unusable', 'An SSH environment has no folder of ours on record.', 'Remove it by force.');
}

function cannot(what: string, stderr: string): Failure {
  return new Failure('forbidden', `${what}: ${stderr.trim()}`, 'Check the permissions and the free space there.');
}
