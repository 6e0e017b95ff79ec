import { defineConfig } from 'vitest/config';

/** Those that take longest, mostly for Pulumi or an installation. With them, CI would need over 20 minutes on 2 cores. */
const LONG = [
  'dashboard/remote',
  'deputy/{conformance,ssh,vm}',
  'environment/docker/setup-script',
  'environment/gcp/{bad-input,idle,images,interruptions,living,team,tools}',
  'environment/ssh/{container-host,living,remote-docker}',
  'package/install',
  'project/{devcontainer,packages,user-config}',
  'prune/prune',
  'schedule/workflow',
  'teamwork/{merges,review,runs,trial-merge}',
].map((name) => `tests/${name}.test.ts`);

export default defineConfig({
  test: {
    // One more than CI has cores: tests often wait.
    maxWorkers: 3,
    testTimeout: 90_000,
    hookTimeout: 90_000,
    projects: [
      { extends: true, test: { name: 'main', include: ['tests/**/*.test.ts'], exclude: LONG } },
      { extends: true, test: { name: 'long', include: LONG } },
    ],
  },
});
