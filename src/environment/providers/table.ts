import type { EnvironmentKind } from '../../protocol/vocabulary.ts';
import type { Provider } from './provider.ts';

/** Loaded on first use, since their libraries are heavy. */
export const providers: Record<EnvironmentKind, () => Promise<Provider>> = {
  docker: async () => (await import('./docker/provider.ts')).dockerProvider,
  gcp: async () => (await import('./gcp/provider.ts')).gcpProvider,
  local: async () => (await import('./local/provider.ts')).localProvider,
  ssh: async () => (await import('./ssh/provider.ts')).sshProvider,
};
