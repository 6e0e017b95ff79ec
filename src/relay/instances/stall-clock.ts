import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** How long an instance has shown no sign of life. The clock is one that stands still while the machine sleeps. */
export class StallClock {
  #last = performance.now();
  #openCalls = 0;
  #subagentBytes = 0;

  beat(): void {
    this.#last = performance.now();
  }

  /** One of our own tools, such as `wait`, may rightly take hours. */
  async during<T>(call: Promise<T>): Promise<T> {
    this.#openCalls++;
    try {
      return await call;
    } finally {
      this.#openCalls--;
      this.beat();
    }
  }

  isQuietFor(seconds: number, transcriptPath: string | undefined): boolean {
    const isOverdue = () => this.#openCalls === 0 && performance.now() - this.#last >= seconds * 1000;
    if (!isOverdue()) return false;
    const bytes = transcriptPath ? bytesIn(join(transcriptPath.replace(/\.jsonl$/, ''), 'subagents')) : 0;
    if (bytes !== this.#subagentBytes) this.beat();
    this.#subagentBytes = bytes;
    return isOverdue();
  }
}

function bytesIn(folder: string): number {
  try {
    return readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
  } catch {
    return 0;
  }
}
