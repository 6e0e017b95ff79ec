// All that the package exports.
export { ClaudeDevVm, type ClaudeDevVmArgs } from '../environment/gcp/component/claude-dev-vm.ts';
export { defineTeam } from '../environment/gcp/component/team.ts';
export type { TeamConfig } from '../environment/gcp/component/team-config.ts';
export * from './client.ts';
