import type { AgentEvent } from '../../protocol/relay.ts';

const INTERVAL_MS = 1000;
const MAX_PATHS = 50;

/** Tells the hub that an instance may have changed files: at once, and then at most once a second. */
export class WorkNotes {
  #paths: Set<string> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly report: (event: AgentEvent) => void) {}

  /** `path` is the file, where the tool names one. */
  add(path: string | undefined): void {
    this.#paths ??= new Set();
    if (path && path.length <= 4096 && this.#paths.size < MAX_PATHS) this.#paths.add(path);
    if (!this.#timer) this.#flush();
  }

  #flush(): void {
    const paths = this.#paths;
    this.#paths = undefined;
    this.#timer = paths && setTimeout(() => this.#flush(), INTERVAL_MS);
    if (paths) this.report({ type: 'worked', paths: [...paths] });
  }
}
