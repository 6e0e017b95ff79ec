import { isRecord } from '../expression/values.ts';

/** A shorter value is no secret, and would be found in all kinds of text. */
const SHORTEST_SECRET = 6;
/** A stand-in is a secret's number between these. With no number it is `OPEN` itself, so no text can pose as one. */
const [OPEN, CLOSE] = ['\ufdd0', '\ufdd1'];
const STAND_IN = new RegExp(`${OPEN}(\\d*)${CLOSE}`, 'g');

/** Keeps the values of passed variables out of what is stored, also where a script has printed one. */
export class Redactor {
  readonly #secrets: string[];

  constructor(variables: Record<string, string>) {
    this.#secrets = [...new Set(Object.values(variables).flatMap(spellingsOf))].sort((a, b) => b.length - a.length);
  }

  /** For people to read. */
  mask(text: string): string {
    return this.#secrets.reduce((masked, secret) => masked.replaceAll(secret, '***'), text);
  }

  hide(data: unknown): unknown {
    const hideOne = (text: string, secret: string, index: number) => text.replaceAll(secret, OPEN + index + CLOSE);
    return this.#swap(data, (text) => this.#secrets.reduce(hideOne, text.replaceAll(OPEN, OPEN + CLOSE)));
  }

  reveal(data: unknown): unknown {
    const meaning = (standIn: string, index: string) => (index ? (this.#secrets[Number(index)] ?? standIn) : OPEN);
    return this.#swap(data, (text) => text.replace(STAND_IN, meaning));
  }

  #swap(data: unknown, swap: (text: string) => string): unknown {
    if (this.#secrets.length === 0) return data;
    if (typeof data === 'string') return swap(data);
    if (Array.isArray(data)) return data.map((item) => this.#swap(item, swap));
    if (!isRecord(data)) return data;
    return Object.fromEntries(Object.entries(data).map(([key, item]) => [swap(key), this.#swap(item, swap)]));
  }
}

/** A script's output is trimmed, and data inside text becomes JSON. */
function spellingsOf(value: string): string[] {
  const plain = [value, value.trim()].filter(({ length }) => length >= SHORTEST_SECRET);
  return plain.flatMap((text) => [text, JSON.stringify(text).slice(1, -1)]);
}
