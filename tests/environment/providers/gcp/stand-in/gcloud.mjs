// Stands in for `gcloud compute start-iap-tunnel NAME PORT --listen-on-stdin --project=P --zone=Z`.
import { request } from 'node:http';

const tunnel = /^compute start-iap-tunnel (\S+) (\d+) --listen-on-stdin --project=(\S+) --zone=(\S+)$/;
const [, name, port, project, zone] = tunnel.exec(process.argv.slice(2).join(' ')) ?? [];
const fail = (message) => process.stderr.write(`ERROR: (gcloud) ${message}\n`, () => process.exit(1));

if (name) {
  const headers = { connection: 'upgrade', upgrade: 'ssh', account: process.env.CLOUDSDK_CORE_ACCOUNT ?? '' };
  request(new URL(`/${project}/${zone}/${name}/${port}`, process.env.GOOGLE_COMPUTE_CUSTOM_ENDPOINT), { headers })
    .on('error', () => fail("Error while connecting [4033: 'not authorized']."))
    .on('upgrade', (_response, socket, head) => {
      process.stdout.write(head);
      process.stdin.pipe(socket).pipe(process.stdout);
      socket.on('close', () => process.exit(0));
    })
    .end();
} else fail('Invalid choice.');
