import { expect, test } from 'vitest';
import { dockerHost } from '../../bed/components.ts';
import { newWorld } from '../../world/fixture.ts';

test.skipIf(!dockerHost)(
  "`up`, `reauth` and a workflow name the cloud's credential that enters a confined container",
  async () => {
    const world = await newWorld({ environment: 'docker', light: true });
    // Nothing here has a task. If a request were made, it would go to the scripted model.
    const on = (cloud, variables = {}) => ({
      env: { [`CLAUDE_CODE_USE_${cloud}`]: '1', [`ANTHROPIC_${cloud}_BASE_URL`]: world.model.url, ...variables },
    });
    const aws = { AWS_ACCESS_KEY_ID: 'made-up-id', AWS_SECRET_ACCESS_KEY: 'made-up-secret', AWS_REGION: 'us-east-1' };
    const { stderr } = await world.cli(['up', '--network', 'none'], on('BEDROCK', aws));
    expect(stderr).toContain('Your Bedrock credential (AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY) enters the container');
    expect(stderr).not.toMatch(/stays on this machine|made-up/);

    expect((await world.cli(['reauth'], on('FOUNDRY', { ANTHROPIC_FOUNDRY_API_KEY: 'made-up' }))).stderr).toContain(
      'Your Foundry credential (ANTHROPIC_FOUNDRY_API_KEY) enters the container',
    );
    world.repository.write({ 'look.yaml': 'workflow: [run_script: "true"]' });
    const run = await world.cli(['workflow', 'run', 'look.yaml', '--network', 'allowlist'], on('VERTEX'));
    expect(run.stdout + run.stderr).toContain('Your Vertex credential (whichever you pass) enters the container');
  },
);
