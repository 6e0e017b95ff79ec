import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { hasCloud, openCloud, SLOW } from './fixture.ts';

describe.skipIf(!hasCloud)('vm create', SLOW, () => {
  let google;
  let world;
  beforeAll(async () => {
    google = await openCloud();
    world = await google.user();
  });
  afterAll(() => google.close());

  /** The error must be a cause and a fix, and nothing may be left. */
  async function refused(line, env = {}, user = world) {
    const { exitCode, stderr } = await user.cli(['vm', 'create', ...line.split(' ')], { env });
    const error = stderr.slice(stderr.indexOf('error:'));
    expect(error.split('\n'), stderr).toHaveLength(2);
    expect(google.cloud.all()).toEqual([]);
    expect((await user.call('vm_list')).total).toBe(0);
    return `${exitCode} ${error}`;
  }

  test.each([
    ['My_VM', {}, /^2 .*"name" takes up to 40 lowercase/],
    ['docker', {}, /^2 .*reserved/],
    ['dev --zone nowhere', {}, /^2 .*must be a zone, such as/],
    ['dev --zone us-central9-z', {}, /^2 .*no such zone.*\n.*gcloud compute zones list/],
    ['dev --instance-type m5.xlarge', {}, /^2 .*machine type, such as e2-standard-4/],
    ['dev -t e2-standard-3', {}, /^2 .*no machine type e2-standard-3 in us-central1-a/],
    ['dev --project other-project', {}, /^2 .*no project other-project/],
    ['dev --allow-ssh-from 10.0.0.0/33', {}, /^2 .*IPv4 address or range/],
    ['dev --count 11', {}, /^2 .*1 to 10/],
    ['dev --network absent', {}, /^2 .*no network named absent/],
    ['dev', { GOOGLE_PROJECT: undefined }, /^2 .*No Google Cloud project.*\n.*--project/],
    ['dev', { GOOGLE_OAUTH_ACCESS_TOKEN: undefined }, /^3 .*no Google credentials.*\n.*application-default login/],
    ['dev', { GOOGLE_OAUTH_ACCESS_TOKEN: 'expired' }, /^3 .*does not accept the credentials/],
    [
      'dev',
      { GOOGLE_OAUTH_ACCESS_TOKEN: undefined, GOOGLE_CREDENTIALS: 'README.md' },
      /^3 .*GOOGLE_CREDENTIALS does not/,
    ],
    [
      'dev',
      { GOOGLE_OAUTH_ACCESS_TOKEN: undefined, GOOGLE_CREDENTIALS: '{"type":"external_account"}' },
      /^3 .*GOOGLE_CREDENTIALS must name a file/,
    ],
  ])('refuses %s with %o', async (line, env, expected) => {
    expect(await refused(line, env)).toMatch(expected);
  });

  test('names the command that enables a disabled API', async () => {
    google.cloud.isApiEnabled = false;
    const error = await refused('dev').finally(() => Object.assign(google.cloud, { isApiEnabled: true }));
    expect(error).toContain('gcloud services enable compute.googleapis.com --project test-project');
  });

  test('names an exceeded quota, and takes back the disk that it had made', async () => {
    const { cpuQuota } = google.cloud;
    onTestFinished(() => void Object.assign(google.cloud, { cpuQuota }));
    google.cloud.cpuQuota = 8;
    expect(await refused('dev -t e2-standard-16')).toMatch(/^3 .*quota of CPUS is used up \(limit 8.0 in region/);
  });

  test('offers other ways in when the address cannot be looked up', async () => {
    const env = { TMUX_CLAUDE_ADDRESS_URL: `${google.web.url}/nothing` };
    expect(await refused('dev', env)).toMatch(/could not be looked up.*\n.*--allow-ssh-from CIDR or --iap/);
  });

  test('says so when Pulumi is missing and cannot be installed', async () => {
    const env = { TMUX_CLAUDE_PULUMI_INSTALLER_URL: `${google.web.url}/nothing` };
    expect(await refused('dev', env, await google.user({ hasPulumi: false }))).toMatch(/could not be installed.*404/);
  });

  test("shows a plan and a dated price for --dry-run, with a key file's credentials and gcloud's project", async () => {
    onTestFinished(() => rmSync(join(world.home.path, '.config', 'gcloud'), { recursive: true }));
    world.home.write({
      '.config/gcloud/configurations/config_default': '[core]\naccount = a@example.com\nproject = test-project\n',
      'key.json': JSON.stringify({ ...google.web.accountCredential, project_id: undefined }),
    });
    const env = {
      ...{ GOOGLE_OAUTH_ACCESS_TOKEN: undefined, GOOGLE_PROJECT: undefined },
      GOOGLE_APPLICATION_CREDENTIALS: '../home/key.json',
    };
    const { stdout, stderr } = await world.cli(['vm', 'create', 'dev', '--dry-run', '--count', '2'], { env });
    expect(stdout, stderr).toMatch(/create disk tc-\w+-dev-1.*create instance.*SSH from: 203.0.113.7\/32/s);
    expect(stdout).toMatch(/\$0\.28 an hour.*\$10\.00 a month.*as of \d{4}-\d\d/s);
    expect(google.cloud.all()).toEqual([]);
    expect((await world.call('vm_list')).total).toBe(0);
  });
});
