import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { CLAUDE_CODE_VERSION } from '../../../claude/version.ts';
import { capabilitiesOf } from '../../../environment/providers/table.ts';
import { inspectSource } from '../../../git/workspace/source.ts';
import { host, runCommand } from '../../../platform/commands.ts';
import { Failure, toFailure } from '../../../platform/failure.ts';
import { build } from '../../../protocol/build.ts';
import { loadSettings } from '../../../state/settings/settings.ts';
import { operation } from '../operation.ts';

const check = z.object({ name: z.string(), status: z.enum(['ok', 'warning', 'failed']), detail: z.string() });
type Check = z.infer<typeof check>;

export const doctor = operation({
  title: 'Check the set-up',
  description: 'Check the settings, credential, Docker engine and tools that a new hierarchy would use.',
  group: 'core',
  effect: 'reads',
  input: z.strictObject({}),
  output: z.object({ ok: z.boolean(), checks: z.array(check) }),
  async run(_input, { home, origin: { cwd, variables }, credentials, state, environments }) {
    const checks: Check[] = [];
    const examine = async (name: string, matters: boolean, look: () => Promise<string>) => {
      try {
        checks.push({ name, status: 'ok', detail: await look() });
      } catch (error) {
        checks.push({ name, status: matters ? 'failed' : 'warning', detail: toFailure(error).advice });
      }
    };
    const version = (...argv: string[]) => versionOf(argv, variables.PATH ?? '');
    let wanted: string | undefined;
    let isLocal = false;

    await examine('hub', true, async () => `${build.version} on Node ${process.versions.node}, in ${home.state}`);
    await examine('git', true, () => version('git', '--version'));
    await examine('settings', true, async () => {
      const projectFolder = (await inspectSource(cwd).catch(() => undefined))?.repository?.checkout ?? cwd;
      wanted = (await loadSettings({ home, variables, projectFolder })).environment;
      isLocal = wanted === 'local' || capabilitiesOf(state.get('environments', wanted ?? '')).isHost === true;
      const files = [home.configFile, join(projectFolder, 'tmux-claude.yaml')].filter((file) => existsSync(file));
      return files.length > 0 ? `valid: ${files.join(', ')}` : `the defaults; yours would go in ${home.configFile}`;
    });
    const remote = state.get('environments', isLocal ? '' : (wanted ?? ''));
    if (remote)
      await examine(
        'environment',
        true,
        async () => `${remote.name} answers, in ${(await environments.relay(remote.name)).home}`,
      );
    await examine('docker', !isLocal && !remote, async () => {
      const { findEngine } = await import('../../../environment/providers/docker/discovery.ts');
      const { ask } = await import('../../../environment/providers/docker/engine.ts');
      const { devImageTag, hasImage } = await import('../../../environment/providers/docker/image.ts');
      const engine = await findEngine(variables);
      if (!engine) {
        isLocal ||= wanted === undefined;
        throw new Failure(
          'engine_unavailable',
          'No engine is set up.',
          'Without one, hierarchies run uncontained on this machine.',
        );
      }
      const image = (await hasImage(engine, devImageTag())) ? 'is built' : 'will be built on first use';
      const { Version } = await ask(engine, () => engine.docker.version());
      return `${Version} at ${engine.endpoint} (${engine.source}); ${devImageTag()} ${image}`;
    });
    const docker = checks.at(-1);
    if (isLocal && docker?.status === 'failed') docker.status = 'warning';

    // A machine that we did not make may have a login of its own.
    const needsOurs = !remote || capabilitiesOf(remote).isDisposable === true;
    await examine('credential', needsOurs, async () => credentials.choose(variables, isLocal).label);
    if (isLocal) {
      await examine('tmux', true, () => version('tmux', '-V'));
      await examine(
        'claude',
        true,
        async () => `${await version('claude', '--version')}; tested with ${CLAUDE_CODE_VERSION}`,
      );
    }
    return { ok: checks.every(({ status }) => status !== 'failed'), checks };
  },
});

async function versionOf(argv: string[], PATH: string): Promise<string> {
  const { code, stdout, stderr } = await runCommand(host, { argv, variables: { PATH } });
  if (code === 0) return stdout.trim();
  throw new Failure('missing_tool', `${argv[0]} does not run: ${stderr.trim()}`, `Install ${argv[0]} again.`);
}
