// What the package exports, for Pulumi programs.
export { ClaudeDevVm, type ClaudeDevVmArgs } from './claude-dev-vm.ts';
export { defineTeam } from './team.ts';
export type { TeamConfig } from './team-config.ts';
