/** From the loosest to the strictest. */
export const networkModes = ['open', 'allowlist', 'none'] as const;
export type NetworkMode = (typeof networkModes)[number];

export function isLooser(mode: NetworkMode, than: NetworkMode): boolean {
  return networkModes.indexOf(mode) < networkModes.indexOf(than);
}

export function stricter(one: NetworkMode | undefined, other: NetworkMode | undefined): NetworkMode | undefined {
  return !one || (other && isLooser(one, other)) ? other : one;
}
