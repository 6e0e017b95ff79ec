import { Failure } from '../../../platform/failure.ts';

export function refuseReserved(name: string): void {
  if (/^(local|docker(-\d+)?)$/.test(name)) {
    throw new Failure('invalid_argument', `The name ${name} is reserved.`, 'Choose another name.');
  }
}
