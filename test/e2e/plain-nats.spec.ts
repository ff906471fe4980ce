import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { connect, type NatsConnection } from '@nats-io/transport-node';
import { manifest } from '../support/fixtures';
import { LocalCluster } from '../support/local-cluster';
import { eventually } from '../support/wait';
import { slow } from '../support/slow';

/* Nothing of Billet's is imported here. This is what any NATS client can do. */

let cluster: LocalCluster;
let nats: NatsConnection;

beforeEach(async () => {
  cluster = await LocalCluster.simulating();
  nats = await connect({ servers: cluster.address.url, user: cluster.address.user, pass: cluster.address.password });
});

afterEach(async () => {
  await nats.close();
  await cluster.close();
});

const deploy = (id: string, fields: object) => ({
  id,
  type: 'deploy',
  deployment: 'shop',
  manifest: { file: { name: 'shop.yml', text: JSON.stringify(manifest(fields), null, 1) } },
});
const query = async (name: string, body: object) =>
  (await nats.request(`billet.query.${name}`, JSON.stringify(body), { timeout: 60_000 })).json<{
    result: never;
    error: never;
  }>();

async function post(command: { id: string }, times = 1) {
  const updates = nats.subscribe(`billet.task.${command.id}`);
  for (let sent = 0; sent < times; sent++) nats.publish('billet.command.deployment.shop', JSON.stringify(command));
  for await (const update of updates) if (update.json<{ state: string }>().state !== 'running') return update.json();
}

it('deploys once when a command is posted twice, and again later', async () => {
  const feed: { version: number; events: { type: string }[] }[] = [];
  nats.subscribe('billet.event.deployment.shop', { callback: (_, message) => void feed.push(message.json()) });
  const command = deploy('first', { instances: 3 });
  expect(await post(command, 2)).toMatchObject({ id: 'first', state: 'done' });
  expect(await post(deploy('second', { instances: 2 }))).toMatchObject({ state: 'done' });
  expect(await post(command)).toMatchObject({ id: 'first', state: 'done' });

  expect(cluster.journal().filter(({ action }) => action === 'start')).toHaveLength(3);
  expect((await query('instances', { deployment: 'shop' })).result).toMatchObject([
    { state: 'running' },
    { state: 'running' },
  ]);
  expect((await query('deployment-task', { id: 'first' })).result).toMatchObject({
    log: expect.arrayContaining([{ time: expect.any(String), text: 'revision 1: 1 group' }]),
  });
  const stored: { type: string }[] = (await query('deployment-events', { deployment: 'shop', after: 0, limit: 1000 }))
    .result;
  await eventually(() => feed.flatMap(({ events }) => events).length === stored.length);
  expect(
    feed.flatMap(({ version, events }) => events.map(({ type }, i) => ({ version: version + i, type }))),
  ).toMatchObject(stored.map(({ type }, i) => ({ version: i + 1, type })));
  expect(stored.filter(({ type }) => type === 'TaskAccepted')).toHaveLength(2);
});

slow('rejects a bad manifest, and another command under a used id, with no event', async () => {
  expect(await post(deploy('bad', { azs: ['z9'] }))).toMatchObject({
    state: 'rejected',
    problems: [{ file: 'shop.yml', line: 15, message: expect.stringContaining('z9') }],
  });
  expect((await query('deployment-events', {})).result).toEqual([]);
  await post(deploy('used', {}));
  expect(await post(deploy('used', { instances: 2 }))).toMatchObject({
    state: 'rejected',
    error: expect.stringContaining('already used'),
  });
  expect(await query('instances', { deployment: 7 })).toMatchObject({ error: { code: 'malformed' } });
});

it('turns away a client without the credentials', async () => {
  await expect(connect({ servers: cluster.address.url })).rejects.toThrow(/authorization/i);
});

it('runs the example in the docs', async () => {
  const { url, user, password } = cluster.address;
  const env = { ...process.env, BILLET_NATS_URL: url, BILLET_NATS_USER: user, BILLET_NATS_PASSWORD: password };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [resolve('examples/nats-client/deploy.mjs'), 'shop', cluster.write(manifest())],
    { cwd: cluster.folder, env },
  );
  expect([stdout.trim().split('\n').at(-1), (await cluster.instances()).length]).toEqual(['done', 1]);
});
