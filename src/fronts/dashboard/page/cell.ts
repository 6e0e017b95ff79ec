import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that components follow. */
export class Cell<T> {
  readonly #listeners = new Set<(value: T) => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** Resolves once the value is `wanted`. */
  until(wanted: T): Promise<void> {
    return new Promise((resolve) => {
      const look = () => {
        if (this.value !== wanted) return;
        stop();
        resolve();
      };
      const stop = this.listen(look);
      look();
    });
  }

  listen(listener: (value: T) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useCell<T>(cell: Cell<T>): T {
  const [, setSeen] = useState(cell.value);
  useLayoutEffect(() => {
    setSeen(cell.value);
    return cell.listen(setSeen);
  }, [cell]);
  return cell.value;
}
