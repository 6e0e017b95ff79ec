import { wake } from '../pause.ts';
import type { Services } from '../services.ts';

export function startRecovery(services: Services): void {
  services.courier.wake = (instance) => wake(services, instance);
}
