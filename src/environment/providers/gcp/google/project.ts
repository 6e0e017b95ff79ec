import { join } from 'node:path';
import { Failure } from '../../../../platform/failure.ts';
import { asText } from '../../../../platform/json.ts';
import * as vm from '../../../../protocol/vm-fields.ts';
import { readOrNothing, requireCredential } from './credentials.ts';
import { gcloudFolder, type Variables } from './variables.ts';

const PROJECT_VARIABLES = ['GOOGLE_PROJECT', 'GOOGLE_CLOUD_PROJECT', 'GCLOUD_PROJECT', 'CLOUDSDK_CORE_PROJECT'];

/** The flag, Google's variables, our settings, gcloud's own configuration, and last the project of a key. */
export function chooseProject(flag: string | undefined, setting: string | undefined, variables: Variables): string {
  const credential = requireCredential(variables);
  const project =
    flag ??
    PROJECT_VARIABLES.map((name) => variables[name]).find(Boolean) ??
    setting ??
    gcloudProject(variables) ??
    ('key' in credential ? asText(credential.key.project_id) : undefined);
  const next = 'Pass --project, set GOOGLE_PROJECT, or run `gcloud config set project ID`.';
  if (!project) throw new Failure('invalid_argument', 'No Google Cloud project is chosen.', next);
  if (vm.project.safeParse(project).success) return project;
  throw new Failure('invalid_argument', `"${project}" is not the id of a Google Cloud project.`, next);
}

function gcloudProject(variables: Variables): string | undefined {
  const folder = gcloudFolder(variables);
  const active = variables.CLOUDSDK_ACTIVE_CONFIG_NAME || readOrNothing(join(folder, 'active_config')).trim();
  const text = readOrNothing(join(folder, 'configurations', `config_${active || 'default'}`));
  return /^\[core\][^[]*?^project *= *(\S+)/m.exec(text)?.[1];
}
