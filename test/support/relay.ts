import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** Another way to the server at a URL, which can be cut. While it is `silent`, it takes connections and answers none. */
export async function relayTo(target: string, { silent = false } = {}) {
  const { hostname, port, host } = new URL(target);
  const sockets: Socket[] = [];
  const server = createServer((near) => {
    if (silent) return void sockets.push(near.on('error', () => undefined));
    const far = connect(Number(port), hostname);
    sockets.push(near, far);
    for (const socket of [near, far]) socket.on('error', () => [near, far].forEach((one) => one.destroy()));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    url: target.replace(host, `127.0.0.1:${(server.address() as AddressInfo).port}`),
    wake() {
      silent = false;
    },
    cut() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
