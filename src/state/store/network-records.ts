/** A port of an environment that the hub offers on the host's loopback. */
export interface ForwardRecord {
  environment: string;
  /** It ends with this hierarchy; without one, with the environment. */
  hierarchyId?: string;
  port: number;
  localPort: number;
}
