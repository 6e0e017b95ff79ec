// All that the package exports.
export { ClaudeDevVm, type ClaudeDevVmArgs } from '../../environment/providers/gcp/component/claude-dev-vm.ts';
export { defineTeam } from '../../environment/providers/gcp/component/team.ts';
export type { TeamConfig } from '../../environment/providers/gcp/component/team-config.ts';
export * from './client.ts';
