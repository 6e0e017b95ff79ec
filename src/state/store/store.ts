import type { Table } from './records.ts';

export interface Write {
  table: Table;
  key: string;
  /** Undefined removes the record. */
  value: unknown;
}

/** Durable records. The hub reads them once and is their only writer. */
export interface Store {
  /** Random. It tells this hub's containers, sockets and refs from another's. */
  readonly id: string;
  /** Where it is, in words that hold no password. */
  readonly name?: string;
  load(): Promise<Write[]>;
  /** All of the writes or none, and on disk when it resolves. */
  commit(writes: Write[]): Promise<void>;
  close(): Promise<void>;
}
