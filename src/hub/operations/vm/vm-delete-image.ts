import * as z from 'zod';
import { findImage } from '../../../environment/providers/gcp/image-records.ts';
import { deleteImage } from '../../../environment/providers/gcp/images.ts';
import { Failure } from '../../../platform/failure.ts';
import { imageName } from '../../../protocol/vm-fields.ts';
import { operation } from '../operation.ts';
import { cloudContextOf, succeeded } from './context.ts';

export const vmDeleteImage = operation({
  title: 'Delete a VM image',
  description: 'Delete a baked image. VMs that booted from it are not affected.',
  effect: 'destroys',
  input: z.strictObject({ imageName }),
  output: succeeded,
  async run({ imageName: name }, context) {
    const image = findImage(cloudContextOf(context), name);
    if (!image) throw new Failure('not_found', `Image not found: ${name}.`, 'See `tmux-claude vm list`.');
    await deleteImage(cloudContextOf(context), image);
    return { success: true as const, message: `The image ${name} is deleted.` };
  },
});
