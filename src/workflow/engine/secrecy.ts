import { isRecord } from '../expression/values.ts';

/** A shorter value is no secret, and would be found in all kinds of text. */
const SHORTEST_SECRET = 6;

/** Keeps the values of passed variables out of what is stored, also where a script has printed one. */
export class Secrecy {
  readonly #secrets: [name: string, value: string][];

  constructor(variables: Record<string, string>) {
    this.#secrets = Object.entries(variables)
      .filter(([, value]) => value.length >= SHORTEST_SECRET)
      .sort(([, a], [, b]) => b.length - a.length);
  }

  /** For people to read. */
  mask(text: string): string {
    return this.#secrets.reduce((masked, [, value]) => masked.replaceAll(value, '***'), text);
  }

  hide(data: unknown): unknown {
    return this.#swap(data, (text, index, value) => text.replaceAll(value, standIn(index)));
  }

  reveal(data: unknown): unknown {
    return this.#swap(data, (text, index, value) => text.replaceAll(standIn(index), () => value));
  }

  #swap(data: unknown, swap: (text: string, index: number, value: string) => string): unknown {
    if (this.#secrets.length === 0) return data;
    const inText = (text: string) => this.#secrets.reduce((now, [, value], index) => swap(now, index, value), text);
    if (typeof data === 'string') return inText(data);
    if (Array.isArray(data)) return data.map((item) => this.#swap(item, swap));
    if (!isRecord(data)) return data;
    return Object.fromEntries(Object.entries(data).map(([key, item]) => [inText(key), this.#swap(item, swap)]));
  }
}

function standIn(index: number): string {
  return `\ufdd0${index}\ufdd1`;
}
