import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, get, type ServerResponse } from 'node:http';
import { connect, createServer as createRelay } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Bus } from '@billet/bus';
import type { Applied } from '@billet/contracts';
import { HaProxy } from '@billet/haproxy';
import { SeparateServices } from '../support/separate-services';
import { type Server, startNats } from '../support/servers';
import { eventually } from '../support/wait';

/* The balancer service beside a real HAProxy. The test stands in for the conductor and the guests. */

let nats: Server;
let fleet: SeparateServices;
let bus: Bus;
let haproxy: ChildProcess;
let said: Applied | undefined;
let version = 0;
const held: ServerResponse[] = [];
const guests = ['a', 'b'].map((name) =>
  createServer(({ url }, response) => (url === '/hold' ? held.push(response) : response.end(name))),
);

const at = (name: string) => join(fleet.folder, name);
const portOf = (guest: number) => (guests[guest]!.address() as { port: number }).port;
const ask = (path = '/') =>
  new Promise<string>((resolve, reject) =>
    get({ socketPath: at('front.sock'), path, agent: false }, (response) => resolve(text(response))).on(
      'error',
      reject,
    ),
  );
const servers = async () => {
  const sight = await new HaProxy({ socket: at('admin.sock') }).look();
  return sight === 'down' ? [] : sight.servers.filter(({ name }) => name !== 'BACKEND');
};

function startHaproxy() {
  const config = [
    ...['global', `stats socket ${at('admin.sock')} level admin`, 'maxconn 100'],
    ...['defaults', 'mode http', 'retries 0', 'timeout connect 1m', 'timeout client 5m', 'timeout server 5m'],
    ...['listen shop', `bind ${at('front.sock')}`, 'server their-own 127.0.0.1:9 disabled'],
    ...['backend hashed', 'balance source', 'backend large', ''],
  ];
  haproxy = spawn('/usr/sbin/haproxy', ['-db', '-f', at(fleet.write(config.join('\n'), 'haproxy.cfg'))], {
    stdio: 'ignore',
  });
}

const stopHaproxy = () => (haproxy.kill('SIGKILL'), once(haproxy, 'close'));

function publish(backends: Record<string, number[]>, stamp = ++version) {
  const endpointsOf = (some: number[]) =>
    some.map((n) => ({ vm: `vm-${n}`, instance: `web/${n}`, address: '127.0.0.1', port: portOf(n % 2) }));
  const body = {
    deployment: 'my.shop',
    stamp: { epoch: 0, version: stamp },
    backends: Object.entries(backends).map(([name, some]) => ({ name, endpoints: endpointsOf(some) })),
  };
  bus.publish({ kind: 'endpoints', body });
}

const applied = (backends: Record<string, number[]>) => (
  publish(backends),
  eventually(() => said?.stamp.version === version && said)
);

beforeAll(async () => {
  nats = await startNats();
  fleet = new SeparateServices(nats.url, '');
  bus = await Bus.connect(fleet.address, 'test', 'service');
  bus.subscribe('applied', {}, (body) => (said = body));
  await Promise.all(guests.map((guest) => once(guest.listen(0, '127.0.0.1'), 'listening')));
  startHaproxy();
  await eventually(async () => (await servers()).length > 0);
  await fleet.serve(
    'balancer',
    'balancer',
    '--name',
    'lb1',
    '--haproxy',
    at('admin.sock'),
    '--server-options',
    'maxconn 50',
  );
});

afterAll(async () => {
  await Promise.all([
    stopHaproxy(),
    bus.close(),
    fleet.close(),
    ...guests.map((guest) => once(guest.close(), 'close')),
  ]);
  await nats.stop();
});

it('moves traffic, says which VM still has a request open, and removes its server once that has finished', async () => {
  expect(await applied({ shop: [0], elsewhere: [0] })).toMatchObject({
    backends: ['shop'],
    missing: ['elsewhere'],
    error: null,
  });
  const slow = ask('/hold');
  await eventually(() => held.length === 1);
  expect([(await applied({ shop: [1] })).draining, await ask()]).toEqual([['vm-0'], 'b']);
  held.pop()!.end('in full');
  expect(await slow).toBe('in full');
  await eventually(async () => said!.draining.length === 0 && (await servers()).length === 2);
  expect(await servers()).toMatchObject([
    { name: 'their-own', enabled: false },
    { name: `my.shop:vm-1:${portOf(1)}`, enabled: true },
  ]);
});

it('ignores an older set, and puts the newest back when HAProxy restarts', async () => {
  await applied({ shop: [1] });
  publish({ shop: [0] }, version - 1);
  await stopHaproxy();
  await eventually(() => said!.backends.length === 0);
  startHaproxy();
  await eventually(() => said!.backends.length === 1);
  expect(await ask()).toBe('b');
});

it('changes nothing after its own restart, until it has asked for the endpoints and has them', async () => {
  await applied({ shop: [1] });
  await fleet.kill('balancer');
  const hellos = bus.subscribe('balancerHello', {}, () => undefined);
  await fleet.restart('balancer');
  await eventually(() => hellos.getReceived() >= 2);
  expect(await ask()).toBe('b');
  await applied({ shop: [0] });
  expect(await ask()).toBe('a');
});

it("gives HAProxy's own words for a backend that takes no servers, and does not claim to have applied the set", async () => {
  publish({ shop: [0], hashed: [0] });
  expect(await eventually(() => said?.error && said)).toMatchObject({
    error: expect.stringMatching('must use a dynamic load balancing'),
    stamp: { version: version - 1 },
  });
});

it('swaps a thousand servers for a thousand others', async () => {
  const from = (first: number) => Array.from({ length: 1000 }, (_, n) => first + n);
  await applied({ large: from(0) });
  await applied({ large: from(1000) });
  expect(
    (await servers()).filter(({ enabled }) => enabled).map(({ name }) => Number(/vm-(\d+)/.exec(name)![1])),
  ).toEqual(from(1000));
});

it('sends no line that is longer than the 16 KiB that HAProxy 3.2 takes', async () => {
  const lengths: number[] = [];
  const relay = createRelay((near) => {
    const far = connect(at('admin.sock'));
    const position = lengths.push(0) - 1;
    near.on('data', ({ length }) => (lengths[position]! += length));
    near.pipe(far).pipe(near);
  });
  await once(relay.listen(at('relay.sock')), 'listening');
  const add = Array.from({ length: 500 }, (_, n) => ({
    backend: 'large',
    name: `own-${n}`,
    address: '127.0.0.1',
    port: 9,
  }));
  await new HaProxy({ socket: at('relay.sock') }).apply({ add, enable: add, disable: [], remove: [] });
  relay.close();
  expect((await servers()).filter(({ name, enabled }) => enabled && name.startsWith('own-'))).toHaveLength(500);
  expect(Math.max(...lengths)).toBeLessThan(16_384);
});

it('refuses server options that would be a second command', async () => {
  expect(
    await fleet.run(
      'serve',
      'balancer',
      '--name',
      'lb2',
      '--haproxy',
      at('admin.sock'),
      '--server-options',
      'check; disable frontend shop',
    ),
  ).toMatchObject({ status: 1, stderr: expect.stringMatching('no semicolon') });
});
