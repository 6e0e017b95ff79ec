import * as pulumi from '@pulumi/pulumi';
import { defineTeam } from 'tmux-claude';

const team = defineTeam({ name: pulumi.getStack(), ...new pulumi.Config().requireObject('team') });

export const vms = Object.fromEntries(Object.entries(team).map(([member, vm]) => [member, vm.instance.name]));
