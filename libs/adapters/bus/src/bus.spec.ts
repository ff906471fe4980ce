import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { QUERIES } from '@billet/contracts';
import { type Server, startNats } from '@billet/testing/servers';
import { Bus, Unanswered } from './index';
import { respond } from './wire';

let nats: Server;
let service: Bus;

beforeAll(async () => {
  nats = await startNats();
  service = await Bus.connect(nats, 'service', 'service');
});
afterAll(async () => {
  await service.close();
  await nats.stop();
});

it('says at once that no service listens, where nothing would start one', async () => {
  await expect(service.ask('hosts', {})).rejects.toEqual(new Unanswered(QUERIES.hosts.subject, false));
});

it('outlasts a server that is known to restart, before a question and in the middle of one', async () => {
  const { hostname, port } = new URL(nats.url);
  const sockets: Socket[] = [];
  const relay = createServer((socket) => {
    if (sockets.push(socket) === 1) return void socket.destroy();
    const upstream = connect(Number(port), hostname);
    socket.on('close', () => upstream.destroy()).pipe(upstream);
    upstream.pipe(socket).on('error', () => undefined);
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  const url = `nats://127.0.0.1:${(relay.address() as AddressInfo).port}`;
  const client = await Bus.connect({ url, restartMs: 120_000 }, 'client', 'client');

  const answer = client.ask('disks', {}, 120_000);
  await client.connection.flush();
  let asked = 0;
  service.connection.subscribe(QUERIES.disks.subject, {
    callback: (_, message) => void (++asked === 1 ? sockets.at(-1)!.destroy() : respond(message, { result: [] })),
  });
  expect([await answer, asked]).toEqual([[], 2]);
  await client.close();
  relay.close();
});
