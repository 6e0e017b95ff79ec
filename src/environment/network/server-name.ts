import { Transform } from 'node:stream';

// Many sites can share an address, and a TLS client chooses among them by the name in its first message.

const RECORD_HEADER_BYTES = 5;
const HANDSHAKE = 22;
const TLS_RECORD_TYPES = [20, 21, HANDSHAKE, 23];
const CLIENT_HELLO = 1;
const SERVER_NAME = 0;
const MAX_HELLO_BYTES = 16 * 1024;

/** `nameless` is TLS that names no one server, or is malformed. */
export type Opening = 'incomplete' | 'not TLS' | 'nameless' | { name: string };

export function readOpening(bytes: Buffer): Opening {
  if (bytes.length === 0) return 'incomplete';
  if (!TLS_RECORD_TYPES.includes(bytes.readUInt8(0))) return 'not TLS';
  let message = Buffer.alloc(0);
  // A hello may be spread over several records.
  for (let at = 0; at + RECORD_HEADER_BYTES <= bytes.length; ) {
    const end = at + RECORD_HEADER_BYTES + bytes.readUInt16BE(at + 3);
    if (bytes[at] !== HANDSHAKE || end > MAX_HELLO_BYTES) return 'nameless';
    if (end > bytes.length) break;
    message = Buffer.concat([message, bytes.subarray(at + RECORD_HEADER_BYTES, end)]);
    if (message.length >= 4 && message.length >= 4 + message.readUIntBE(1, 3)) return nameIn(message);
    at = end;
  }
  return 'incomplete';
}

/** Holds back a client's first bytes until `verify` has accepted the server that they name. */
export function serverNameGate(verify: (name: string | undefined) => Promise<unknown>): Transform {
  let held: Buffer | undefined = Buffer.alloc(0);
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      if (!held) return done(null, chunk);
      const bytes = Buffer.concat([held, chunk]);
      const opening = readOpening(bytes);
      held = opening === 'incomplete' ? bytes : undefined;
      if (opening === 'incomplete') done();
      else if (opening === 'not TLS') done(null, bytes);
      else verify(opening === 'nameless' ? undefined : opening.name).then(() => done(null, bytes), done);
    },
  });
}

function nameIn(message: Buffer): Opening {
  try {
    const hello = message.subarray(0, 4 + message.readUIntBE(1, 3));
    // Type, length, version and random; then the session id, ciphers and compressions, each after its length.
    let at = 38;
    for (const lengthBytes of [1, 2, 1]) at += lengthBytes + hello.readUIntBE(at, lengthBytes);
    const lists: Buffer[] = [];
    for (at += 2; at < hello.length; at += 4 + hello.readUInt16BE(at + 2)) {
      if (hello.readUInt16BE(at) === SERVER_NAME)
        lists.push(hello.subarray(at + 4, at + 4 + hello.readUInt16BE(at + 2)));
    }
    const [list, another] = lists;
    if (hello[0] !== CLIENT_HELLO || !list || another || list.readUInt16BE(3) !== list.length - 5) return 'nameless';
    return { name: list.toString('latin1', 5) };
  } catch {
    // It ends before its own lengths say.
    return 'nameless';
  }
}
