import { once } from 'node:events';
import { Agent, createServer, get, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Relay } from './relay';

const closers: (() => unknown)[] = [];
afterEach(() => closers.splice(0).forEach((close) => close()));

/** Answers with its name. It leaves the answer to /slow to the test. */
async function guest(name: string) {
  const server = createServer(({ url }, response) =>
    url === '/slow' ? server.emit('slow', response) : response.end(name),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  closers.push(close);
  return { server, close, forward: { guest: 80, address: '127.0.0.1', port: (server.address() as AddressInfo).port } };
}

async function setUp() {
  const [source, target] = [await guest('source'), await guest('target')];
  const relay = new Relay(source.forward);
  const { port } = await relay.listen('127.0.0.1');
  const kept = new Agent({ keepAlive: true, maxSockets: 1 });
  closers.push(
    () => relay.close(),
    () => kept.destroy(),
  );
  const ask = (path: string, agent: Agent | false = false) =>
    new Promise<string>((resolve, reject) =>
      get({ host: '127.0.0.1', port, path, agent }, (response) => resolve(text(response))).on('error', reject),
    );
  return { source, target, relay, kept, ask };
}

it.each(['target', 'source'])(
  'lets an open request end, and holds new ones until the guest runs on the %s',
  async (end) => {
    const { source, target, relay, kept, ask } = await setUp();
    expect(await ask('/', kept)).toBe('source');
    const open = ask('/slow');
    const [response] = (await once(source.server, 'slow')) as [ServerResponse];

    const holding = relay.hold(new AbortController().signal);
    const later = [ask('/', kept), ask('/')];
    // The source hears this only after the relay has had the two requests, which were sent before it.
    await fetch(`http://127.0.0.1:${source.forward.port}/`);
    response.end('slow source');
    await holding;
    if (end === 'target') source.close();
    relay.finish(end === 'target' ? target.forward : undefined);

    expect(await Promise.all([open, ...later, ask('/', kept)])).toEqual(['slow source', end, end, end]);
  },
);
