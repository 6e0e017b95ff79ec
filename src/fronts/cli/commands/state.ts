import { existsSync, lstatSync, mkdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { hubLockFile } from '../../../hub/supervision/lock-holder.ts';
import { poll } from '../../../platform/async/poll.ts';
import { Failure, messageOf, toFailure } from '../../../platform/failure.ts';
import { writePrivateFile } from '../../../platform/files/private-file.ts';
import { isObject, type JsonObject } from '../../../platform/json.ts';
import { JsonInput } from '../../../protocol/client/json-input.ts';
import { findHome } from '../../../state/settings/home.ts';
import { locateStore, STORE_VARIABLE } from '../../../state/store/location.ts';
import { refuseIfMovedOut } from '../../../state/store/moved-out.ts';
import { readStore } from '../../../state/store/open.ts';
import { type InputOf, Session } from '../../client/session.ts';
import { dataCommand, type JsonFlag, plainCommand, readText } from '../arguments.ts';
import { isHubRunning, requireOperator, stopAnyHub } from '../hub-process.ts';
import { plural, print, printJson, printNotices, sanitize } from '../output.ts';
import { withProgress } from '../progress.ts';

const MAX_FILE_BYTES = 256 * 1024 * 1024;
const MAX_FILE_DEPTH = 1000;
const LOCK_MS = 30_000;

export function addState(program: Command, session: Session): void {
  const state = plainCommand(program, 'state', 'move state between stores', 'state export state.json');

  dataCommand(
    state,
    'export [file]',
    'write all that the store holds to a file, or to stdout',
    'state export state.json',
  )
    .addOption(
      new Option('--format <format>', "`instances` is the shape of tmux-claude-mcp-server's instances.json")
        .choices(['state', 'instances'])
        .default('state'),
    )
    .action(exportState);

  dataCommand(
    state,
    'import <file>',
    'read an export into the store, or an instances.json as inactive instances; - is stdin',
    'TMUX_CLAUDE_STORE=redis://localhost tmux-claude state import state.json',
    'state import state/instances.json',
  )
    .option('--replace', 'overwrite a store that is not empty, after saving it to a file')
    .action(async (file, { replace = false, json }) => {
      requireOperator();
      const name = file === '-' ? 'stdin' : file;
      const parsed = await readJson(file, name);
      const isOriginal = !('records' in parsed) && 'instances' in parsed;
      const result = isOriginal
        ? await importInstances(session, parsed)
        : await importState(session, parsed, name, replace);
      const { said, ...fields } = result;
      if (json) return printJson(fields);
      print(sanitize(said));
      printNotices(result.notices);
    });
}

async function exportState(file: string | undefined, { format, json }: JsonFlag & { format: string }): Promise<void> {
  requireOperator();
  const home = findHome(process.env);
  const location = locateStore(home, process.env);
  refuseIfMovedOut(home, location);
  const contents = await readStore(location);
  const records = contents?.records ?? [];
  const { toExportFile } = await import('../../../state/store/export-file.ts');
  const { toInstancesFile } = await import('../../../state/store/instances-file.ts');
  const exported = format === 'instances' ? toInstancesFile(records) : contents && toExportFile(contents);
  if (!exported) throw new Failure('not_found', `${location.name} has never been used.`, `Check ${STORE_VARIABLE}.`);

  const mayChange = format === 'state' && records.some(({ table }) => table === 'instances') && (await isHubRunning());
  const notices = mayChange
    ? ['The hub goes on changing the store. To move it, run `tmux-claude hub stop` first.']
    : [];
  printNotices(notices);
  if (file === undefined || file === '-') return printJson(exported);
  try {
    if (!existsSync(dirname(resolve(file)))) throw new Error('its folder does not exist');
    // The file is replaced by a rename, which must not befall a device, a link or the store.
    if (lstatSync(file, { throwIfNoEntry: false })?.isFile() === false) throw new Error('it is not a plain file');
    if (resolve(file) === location.name) throw new Error('it is the store itself');
    writePrivateFile(resolve(file), `${JSON.stringify(exported, null, 2)}\n`);
  } catch (error) {
    throw new Failure('invalid_argument', `Cannot write ${file}: ${messageOf(error)}.`, 'Name another file.');
  }
  if (json) printJson({ file: resolve(file), format, store: location.name, notices });
  else
    print(
      `Exported ${'records' in exported ? plural(exported.records.length, 'record') : 'the instances'} of ${location.name} to ${sanitize(file)}.`,
    );
}

async function importInstances(session: Session, { instances }: JsonObject) {
  const input = { instances } as InputOf<'import_instances'>;
  const result = await session.call('import_instances', input).catch((error) => {
    const { code, message } = toFailure(error);
    if (code !== 'invalid_argument') throw error;
    const cause = message.replace('Bad arguments for import_instances', 'The file cannot be imported');
    throw new Failure(code, cause, 'Correct the file. Nothing was imported.');
  });
  return {
    ...result,
    said: `Imported ${plural(result.imported.length, 'inactive instance')}. See \`tmux-claude ls\`.`,
  };
}

/** The store takes the export's id, which a running hub could not follow. So the hub is stopped for the moment. */
async function importState(session: Session, file: JsonObject, name: string, replace: boolean) {
  const contents = (await import('../../../state/store/export-file.ts')).fromExportFile(file, name);
  const { moveIn, refuseIfUsed } = await import('../../../state/store/move-in.ts');
  const { takeLock } = await import('../../../state/store/lock.ts');
  const home = findHome(process.env);
  const location = locateStore(home, process.env);
  if (!replace) refuseIfUsed(location, (await readStore(location))?.records ?? []);
  mkdirSync(home.state, { recursive: true, mode: 0o700 });

  const backup = await withProgress('Importing', async () => {
    const before = locateStore(home, {});
    const wasRunning = await stopAnyHub(session);
    const release = await poll(() => takeLock(hubLockFile(home)), LOCK_MS);
    if (!release) throw new Failure('locked', 'A client has started the hub again.', 'End that client, and try again.');
    const saved = await moveIn(home, location, contents, replace)
      .finally(release)
      .catch(async (error) => {
        if (wasRunning) await startHubOn(before.setting);
        throw error;
      });
    await startHubOn(location.setting);
    return saved;
  });
  const { id: storeId, records } = contents;
  const notices = backup ? [`What the store held before is in ${backup}.`] : [];
  const said = `Imported ${plural(records.length, 'record')} into ${location.name}, on which the hub now runs.`;
  return { said, store: location.name, storeId, records: records.length, backup, notices };
}

async function startHubOn(setting: string): Promise<void> {
  const session = new Session({ ...process.env, [STORE_VARIABLE]: setting });
  await session.call('list', {}).finally(() => session.client.close());
}

async function readJson(file: string, name: string): Promise<JsonObject> {
  const next = "Give it a file from `tmux-claude state export`, or tmux-claude-mcp-server's instances.json.";
  try {
    const text = await readText(file, MAX_FILE_BYTES, new Error('it is over the limit of 256 MiB'));
    const measured = new JsonInput({ bytes: Infinity, depth: MAX_FILE_DEPTH, values: Infinity });
    measured.push(Buffer.from(text));
    if (measured.refusal) throw new Error(`it is nested over the limit of ${MAX_FILE_DEPTH} levels`);
    const parsed: unknown = JSON.parse(text);
    if (isObject(parsed) && ('records' in parsed || 'instances' in parsed)) return parsed;
    throw new Error('it has neither "records" nor "instances"');
  } catch (error) {
    throw new Failure('invalid_argument', `Cannot import ${name}: ${messageOf(error)}.`, next);
  }
}
