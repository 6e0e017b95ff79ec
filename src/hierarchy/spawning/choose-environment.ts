import type { NewEnvironment } from '../../environment/environments.ts';
import type { Capabilities, CreateRequest } from '../../environment/providers/provider.ts';
import { capabilitiesOf } from '../../environment/providers/table.ts';
import { Failure } from '../../platform/failure.ts';
import type { EnvironmentKind } from '../../protocol/vocabulary.ts';
import type { Settings } from '../../state/settings/settings.ts';
import type { Uses } from '../services.ts';

export interface Choice extends Capabilities {
  name: string;
  notices: string[];
  /** How to make it, unless it is one that the operator made. */
  request: NewEnvironment | undefined;
}

type ProviderRequest = Pick<CreateRequest, 'variables' | 'mounts' | 'progress' | 'signal'>;

const NO_DOCKER =
  'NO DOCKER ENGINE IS SET UP, so this hierarchy runs directly on this machine, with nothing between it and your ' +
  'files. Install Docker to contain it, or name the environment "local" to accept this.';

/** Where a new hierarchy goes. `namedImage` is an image that the call itself asked for. */
export async function chooseEnvironment(
  { state, environments }: Uses<'state' | 'environments'>,
  settings: Settings,
  forProvider: ProviderRequest,
  namedImage: string | undefined,
): Promise<Choice> {
  const fallsBack = settings.environment === undefined && !namedImage && !(await isDockerSetUp(forProvider.variables));
  if (fallsBack && settings.setup) {
    const cause =
      'No Docker engine is set up, so `setup` would run directly on this machine, and an agent can write it.';
    throw new Failure('engine_unavailable', cause, 'Install Docker, or accept that with `--env local`.');
  }
  const wanted = settings.environment ?? (fallsBack ? 'local' : 'docker');
  if (wanted !== 'docker' && namedImage) {
    const next = 'Leave out `image`, or use the environment "docker".';
    throw new Failure('invalid_argument', `The environment ${wanted} cannot take another image.`, next);
  }

  const isNew = wanted === 'docker' || wanted === 'local';
  const kind: EnvironmentKind = isNew ? wanted : environments.get(wanted).kind;
  const name = wanted === 'docker' ? `docker-${await state.change((draft) => draft.next('docker'))}` : wanted;
  const { resources, imageBuild: imageSources } = settings;
  const capabilities = capabilitiesOf({ kind });
  const image = capabilities.isContainer ? settings.image : undefined;
  return {
    ...capabilities,
    name,
    notices: fallsBack ? [NO_DOCKER] : [],
    request: isNew ? { ...forProvider, name, kind, image, imageSources, resources, ephemeral: true } : undefined,
  };
}

/** Fails if an engine is set up and does not answer. */
async function isDockerSetUp(variables: Record<string, string>): Promise<boolean> {
  const { findEngine } = await import('../../environment/providers/docker/discovery.ts');
  return (await findEngine(variables)) !== undefined;
}
