import { Failure, type FailureCode } from '../../../../platform/failure.ts';
import { shorten } from '../../../../platform/shorten.ts';
import { LOG_IN } from './credentials.ts';

const MAX_CHARACTERS = 400;

type Rule = [RegExp, FailureCode, (found: string[]) => [message: string, next: string]];

const RULES: Rule[] = [
  [
    /failed to load application credentials|could not find default credentials|invalid authentication credentials|invalid_grant/i,
    'missing_credential',
    () => ['Google does not accept the credentials. They may have expired.', LOG_IN],
  ],
  [
    /([A-Z][\w() ]*? API) has not been used in project (\S+)(?:.*?apis\/api\/([\w.]+))?/s,
    'api_disabled',
    ([, api, project, service = 'compute.googleapis.com']) => [
      `The ${api} is not enabled in the project ${project}.`,
      `Run \`gcloud services enable ${service} --project ${project}\`, wait a minute, and try again.`,
    ],
  ],
  [
    /requires billing to be enabled|billing account .* (is disabled|is not found)/i,
    'api_disabled',
    () => ['Billing is not enabled for the project.', 'Link a billing account to it in the Google Cloud console.'],
  ],
  [
    /Quota '(\w+)' exceeded\.(?:\s+Limit: ([\d.]+\d(?: in region [\w-]+| globally)?))?/,
    'limit_reached',
    ([, quota, limit]) => [
      `The project's quota of ${quota} is used up${limit ? ` (limit ${limit})` : ''}.`,
      'Choose a smaller machine or another region, remove a VM, or ask for more under IAM & Admin > Quotas.',
    ],
  ],
  [
    /does not have enough resources|ZONE_RESOURCE_POOL_EXHAUSTED/,
    'limit_reached',
    () => ['The zone has no machine of this type free at the moment.', 'Try later, or another zone or machine type.'],
  ],
  [
    /Unknown zone|resource 'projects\/[^/']+\/zones\/[^/']+' was not found|Permission denied on 'locations\//,
    'invalid_argument',
    () => ['There is no such zone.', 'Give --zone one of `gcloud compute zones list`.'],
  ],
  [
    /zones\/([\w-]+)\/machineTypes\/([\w-]+)' was not found/,
    'invalid_argument',
    ([, zone, type]) => [
      `There is no machine type ${type} in ${zone}.`,
      `Give --machine-type one of \`gcloud compute machine-types list --zones ${zone}\`.`,
    ],
  ],
  [
    /resource 'projects\/([^/']+)' was not found|Failed to find project (\S+)/,
    'invalid_argument',
    ([, one, other]) => [
      `There is no project ${one ?? other} that you can see.`,
      'Give --project an id from `gcloud projects list`.',
    ],
  ],
  [
    /networks\/([\w-]+)' was not found/,
    'invalid_argument',
    ([, network]) => [
      `The project has no network named ${network}.`,
      'Give --network one of `gcloud compute networks list`.',
    ],
  ],
  [
    /Could not find image or family (\S+)|images\/([\w/-]+)' was not found/,
    'image_unavailable',
    ([, one, other]) => [
      `There is no image ${one ?? other}.`,
      'Give --image a name from `tmux-claude vm list`, or PROJECT/FAMILY.',
    ],
  ],
  [
    /Required '([\w.]+)' permission for '([^']+)'/,
    'forbidden',
    ([, permission, resource]) => [
      `Your Google account lacks ${permission} on ${resource}.`,
      "Ask the project's administrator for it, or use other credentials.",
    ],
  ],
];

/** The cause and the fix of an error from Google, whether it came from the API or through Pulumi. */
export function explain(text: string, otherwise: string): Failure {
  for (const [pattern, code, describe] of RULES) {
    const found = pattern.exec(text);
    if (found) return new Failure(code, ...describe(found));
  }
  const cause = /googleapi: Error \d+: (.*)/.exec(text)?.[1] ?? text.replace(/\s+/g, ' ').trim();
  return new Failure('cloud_failed', shorten(cause, MAX_CHARACTERS), otherwise);
}
