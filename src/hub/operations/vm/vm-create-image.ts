import * as z from 'zod';
import { imageIdOf } from '../../../environment/providers/gcp/image-records.ts';
import { bakeImage } from '../../../environment/providers/gcp/images.ts';
import { imageName, vmOptions } from '../../../protocol/vm-fields.ts';
import { loadSettings } from '../../../state/settings/settings.ts';
import { operation } from '../operation.ts';
import { answer, findVm, identifier, siteOf } from './site.ts';

export const vmCreateImage = operation({
  title: 'Bake a VM image',
  description:
    'Bake a Claude dev image, free of credentials and host keys, from a stopped VM or on a clean builder. ' +
    'Later VMs boot from it. It takes some minutes, and the image costs money until it is deleted.',
  group: 'vm',
  callers: 'operator',
  effect: 'changes',
  input: z.strictObject({
    identifier: identifier.optional().describe('A stopped VM. Left out, a clean builder'),
    imageName,
    description: z.string().max(2000).optional(),
    ...vmOptions.pick({ project: true, zone: true, network: true, subnetwork: true }).shape,
  }),
  output: answer.extend({ imageId: z.string(), imageName: z.string(), note: z.string() }),
  async run({ identifier, imageName: name, description, ...wishes }, context) {
    const source = identifier === undefined ? undefined : findVm(context, identifier);
    const { vm: settings, imageBuild } = await loadSettings({
      home: context.home,
      variables: context.origin.variables,
    });
    const image = await bakeImage(siteOf(context), {
      name,
      source,
      description,
      wishes,
      settings,
      sources: imageBuild,
    });
    return {
      success: true as const,
      message: `The image ${name} is ready.`,
      imageId: imageIdOf(image),
      imageName: name,
      note: `New VMs in ${image.project} boot from it, unless another image is named.`,
    };
  },
});
