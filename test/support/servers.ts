import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { SERVER_PATH } from './paths';
import { eventually } from './wait';

/* Real NATS and MongoDB: in containers where Docker runs, and otherwise from local programs. */

export interface Server {
  readonly url: string;
  stop(): Promise<unknown>;
}

const dockerRuns = () => spawnSync('docker', ['info'], { stdio: 'ignore' }).status === 0;

const NATS_CONFIG = 'max_payload: 8MB\njetstream { store_dir: "jetstream" }\n';

async function inContainer(image: string, port: number, command: string[], ready: string) {
  const { GenericContainer, Wait } = await import('testcontainers');
  const container = await new GenericContainer(image)
    .withCopyContentToContainer([{ content: NATS_CONFIG, target: '/billet.conf' }])
    .withCommand(command)
    .withExposedPorts(port)
    .withWaitStrategy(Wait.forLogMessage(ready))
    .start();
  return { address: `${container.getHost()}:${container.getMappedPort(port)}`, stop: () => container.stop() };
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as { port: number };
  await once(server.close(), 'close');
  return port;
}

/** Another test may take the port between its being found and used, so a server that ends at once is tried again. */
async function asProgram(program: string, argsFor: (port: string) => string[], ready: string) {
  for (let tries = 1; ; tries++) {
    const folder = mkdtempSync(join(tmpdir(), `billet-${program}-`));
    const port = await freePort();
    writeFileSync(join(folder, 'billet.conf'), NATS_CONFIG);
    const child = spawn(program, argsFor(String(port)), { cwd: folder, env: { PATH: SERVER_PATH } });
    await once(child, 'spawn');
    const closed = once(child, 'close');
    let said = '';
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (text) => (said = said.includes(ready) ? said : said + text));
    await eventually(() => said.includes(ready) || child.exitCode !== null);
    const stop = async () => {
      child.kill('SIGKILL');
      await closed;
      rmSync(folder, { recursive: true });
    };
    if (child.exitCode === null) return { address: `127.0.0.1:${port}`, stop };
    await stop();
    if (tries === 3) throw new Error(`${program} did not start:\n${said}`);
  }
}

export async function startNats(): Promise<Server> {
  const { address, stop } = dockerRuns()
    ? await inContainer('nats:2.10', 4222, ['-c', '/billet.conf'], 'Server is ready')
    : await asProgram('nats-server', (port) => ['-c', 'billet.conf', '-a', '127.0.0.1', '-p', port], 'Server is ready');
  return { url: `nats://${address}`, stop };
}

/** A replica set of one, so that majority writes mean what they do in a fleet. `url` takes a database's name. */
export async function startMongo() {
  const docker = dockerRuns();
  const { address, stop } = docker
    ? await inContainer('mongo:8', 27017, ['--replSet', 'billet', '--bind_ip_all'], 'Waiting for connections')
    : await asProgram(
        'mongod',
        (port) => ['--replSet', 'billet', '--bind_ip', '127.0.0.1', '--port', port, '--dbpath', '.', '--nounixsocket'],
        'Waiting for connections',
      );
  const url = (database: string) => `mongodb://${address}/${database}?directConnection=true`;
  const client = await MongoClient.connect(url('admin'));
  await client
    .db()
    .command({ replSetInitiate: { _id: 'billet', members: [{ _id: 0, host: docker ? 'localhost:27017' : address }] } });
  await eventually(async () => (await client.db().command({ hello: 1 })).isWritablePrimary);
  await client.close();
  return { url, stop };
}
