import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { openProcess } from '../../../src/environment/providers/docker/process.ts';
import { engine } from '../../environment/providers/docker/fixture.ts';

const NAME = 'outside.test';

// Each line is [connection, port or data in base64 or null for its end].
const IN_GUEST = `
require('fs').appendFileSync('/etc/hosts', '127.0.0.1 ${NAME}\\n');
const sockets = [], tell = (...words) => console.log(JSON.stringify(words));
for (const port of process.argv.slice(1).map(Number)) require('net').createServer({ noDelay: true }, (socket) => {
  const id = sockets.push(socket) - 1;
  tell(id, port);
  socket.on('data', (data) => tell(id, data.toString('base64'))).on('error', () => {}).on('close', () => tell(id, null));
}).listen(port, '127.0.0.1');
require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const [id, data] = JSON.parse(line);
  data === null ? sockets[id].end() : sockets[id].write(data, 'base64');
});`;

/** The URL at which a stand-in VM finds a server of the test's. */
export const fromVm = (url) => url.replace('127.0.0.1', NAME);

/** A stand-in VM has no network. This gives it these servers, at this boot and every later one, with no hub between. */
export async function letVmReach(guest, urls) {
  const ports = urls.map((url) => new URL(url).port);
  const wire = async () => {
    const { stdin, stdout } = await openProcess(engine, guest.container, ['node', '-e', IN_GUEST, ...ports]);
    const sockets = new Map();
    const tell = (...words) => stdin.write(`${JSON.stringify(words)}\n`);
    createInterface({ input: stdout }).on('line', (line) => {
      const [id, data] = JSON.parse(line);
      if (data === null) return sockets.get(id).destroy();
      if (typeof data === 'string') return sockets.get(id).write(data, 'base64');
      const socket = connect({ host: '127.0.0.1', port: data, noDelay: true }).on('error', () => {});
      sockets.set(
        id,
        socket.on('data', (chunk) => tell(id, chunk.toString('base64'))).on('close', () => tell(id, null)),
      );
    });
  };
  const start = guest.start.bind(guest);
  guest.start = async (...given) => {
    const wasOff = guest.status === 'TERMINATED';
    await start(...given);
    if (wasOff) await wire();
  };
  await wire();
}
