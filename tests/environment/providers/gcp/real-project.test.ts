import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cloudVariables } from '../../../../src/state/settings/variables.ts';
import { bash } from '../../../world/model.ts';
import { createWorld, eventually } from '../../../world/world.ts';

const project = process.env.TEST_GCP_PROJECT;

// Opt-in: it makes a small VM in a real project, with this machine's Google credentials, for about ten minutes.
test.skipIf(!project)('a hierarchy on a real VM carries on after a stop', { timeout: 45 * 60_000 }, async () => {
  const own = Object.entries(cloudVariables(process.env)).filter(([name]) => /^(GOOGLE|CLOUDSDK)_/.test(name));
  const variables = { CLOUDSDK_CONFIG: join(homedir(), '.config', 'gcloud'), ...Object.fromEntries(own) };
  const key = join(variables.CLOUDSDK_CONFIG, 'application_default_credentials.json');
  const hasOwn = own.some(([name]) => /CREDENTIALS$|ACCESS_TOKEN$/.test(name));
  const world = await createWorld({
    variables: { ...variables, ...(!hasOwn && { GOOGLE_APPLICATION_CREDENTIALS: key }) },
  });
  const run = async (line) => {
    const { exitCode, stdout } = await world.cli(line.split(' '), { stderr: 'inherit' });
    expect(exitCode, line).toBe(0);
    return stdout;
  };

  try {
    await run(`vm create dev --project ${project} -t e2-standard-2 --disk-size 20 --max-run-hours 1`);
    await run('up --env dev marmalade');
    await world.settle('exec_1');
    expect(await run('vm ssh dev -- systemctl is-active tmux-claude-idle-stop')).toBe('active');
    await run('vm stop dev');
    expect(await run('vm start dev')).toContain('Back: exec_1.');
    await world.act('exec_1', bash('git commit --allow-empty -qm "From the VM"'));
    await eventually(() =>
      world.repository.git('log', '--branches=tmux-claude', '--format=%s').includes('From the VM'),
    );
    expect(world.model.heard('exec_1')).toContain('marmalade');
  } finally {
    // If this fails, the home stays, and with it the stack that can remove the VM.
    console.error(`TMUX_CLAUDE_HOME=${world.env.TMUX_CLAUDE_HOME}`);
    if ((await world.call('vm_list')).total > 0) await run('vm terminate dev --yes --force');
    await world.close();
  }
});
