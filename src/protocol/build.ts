export interface Build {
  version: string;
  /** When the bundle was made, in epoch milliseconds. It orders two builds of one version. */
  time: number;
}

declare const __BUILD__: Build | undefined;

export const build: Build = typeof __BUILD__ === 'undefined' ? { version: '0.0.0', time: 0 } : __BUILD__;

export function isNewer(one: Build, other: Build): boolean {
  const release = ({ version }: Build) => version.replace(/[-+].*/, '');
  return (release(one).localeCompare(release(other), 'en', { numeric: true }) || one.time - other.time) > 0;
}

/** For the hub and the relay, which keep little alive. Each of V8's four helper threads would hold megabytes. */
export const ONE_HELPER_THREAD = '--v8-pool-size=1';
