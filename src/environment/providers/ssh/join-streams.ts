import { Duplex, type Readable, type Writable } from 'node:stream';

/** Two streams as one socket. It closes when its input ends, and then, or when it is destroyed, calls `release`. */
export function joinStreams(input: Readable, output: Writable, release: () => void): Duplex {
  const socket = new Duplex({
    read: () => void input.resume(),
    write: (chunk, _encoding, done) => void output.write(chunk, () => done()),
    final(done) {
      output.end();
      done();
    },
    destroy(error, done) {
      release();
      done(error);
    },
  });
  const end = () => socket.push(null);
  input.on('data', (chunk) => socket.push(chunk) || input.pause());
  input.on('end', end).on('close', end).on('error', end);
  output.on('error', () => {});
  return socket.once('end', () => socket.destroy());
}
