import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Bus, ParkedCommands } from '@billet/bus';
import { BilletClient } from '@billet/client';
import { COMMAND_QUEUES, LIMITS, NOTICES, QUERIES, subjectFor } from '@billet/contracts';
import { brokenPromises } from '../checker';
import { done } from '../cases/case';
import { EmbeddedCluster } from '../support/embedded-cluster';
import { manifest } from '../support/fixtures';
import { eventually } from '../support/wait';

let cluster: EmbeddedCluster;

beforeAll(async () => {
  cluster = await EmbeddedCluster.simulating();
  await done(cluster.deploy(manifest({ instances: 2 })));
});

afterAll(() => cluster.close());

const GARBAGE = [
  Buffer.from([0xff, 0xfe, 0, 1]),
  '{"id": "cut off',
  'null',
  '[]',
  '7',
  `${'['.repeat(50_000)}${']'.repeat(50_000)}`,
  JSON.stringify({ v: 2, id: 'from-the-future', type: 'healing', on: false }),
];
/** As large as the bus carries, with a fault in each of four million entries. */
const floodOf = (field: string) => `{"${field}":[${'0,'.repeat(LIMITS.messageBytes / 2 - 1000)}0]}`;

/** One for each replica, where the subject names one. */
async function subjectsOf(bus: Bus, channels: object) {
  const replicas = (await bus.rollCall(false, 1000)).filter(({ service }) => service === 'conductor');
  const fields = {
    host: 'z1-a',
    balancer: 'lb',
    deployment: 'shop',
    id: 'x',
    service: 'conductor',
    replica: replicas[0]?.replica,
  };
  return fields.replica
    ? Object.values(channels).map(({ subject }) => subjectFor(subject, fields))
    : subjectsOf(bus, channels);
}

it('garbage, oversized and unknown-version messages are refused or parked on every subject, and stop nothing', async () => {
  const events = await cluster.json('events');
  await cluster.onBus(async (bus) => {
    const { connection } = bus;
    const codeOf = async (subject: string, body: string | Buffer) =>
      (await connection.request(subject, body, { timeout: 60_000 })).json<{ error?: { code: string } }>().error?.code;
    for (const subject of await subjectsOf(bus, QUERIES))
      expect([subject, await Promise.all(GARBAGE.map((body) => codeOf(subject, body)))]).toEqual([
        subject,
        GARBAGE.map(() => 'malformed'),
      ]);
    expect(await codeOf('billet.query.choices', floodOf('vms'))).toBe('malformed');
    expect(await codeOf('billet.query.hosts', '{"v": 1}')).toBeUndefined();

    for (const subject of await subjectsOf(bus, { ...NOTICES, ...COMMAND_QUEUES })) {
      for (const body of GARBAGE) connection.publish(subject, body);
      expect(() => connection.publish(subject, Buffer.alloc(LIMITS.messageBytes + 1))).toThrow(/payload/);
    }
    connection.publish('billet.agent.z1-a.report', floodOf('vms'));
    connection.publish('billet.command.fleet', floodOf('hosts'));
    await eventually(async () => (await bus.ask('parked', {})).length === 2 * GARBAGE.length + 1);
  });
  expect(await cluster.json('events')).toEqual(events);
  expect(await cluster.ok('parked')).toMatch(/from-the-future +healing +The message's "v" is not 1/);
  expect(readFileSync(join(cluster.home, 'billet.log'), 'utf8')).not.toMatch('"err":');

  await done(cluster.deploy(manifest({ instances: 2 }, '2')));
  expect(brokenPromises(await cluster.evidence())).toEqual([]);
});

it('a parked command can be retried or discarded, and doctor tells of the rest', async () => {
  const client = await BilletClient.connect(cluster.address);
  const command = { id: 'late', type: 'scale', deployment: 'shop', group: 'web', count: 3 };

  const message = { subject: 'billet.command.deployment.shop', data: Buffer.from(JSON.stringify(command)) };
  await new ParkedCommands(client.bus.connection).add('conductor', message, 'the store was down');
  const parked = await cluster.json('parked');
  expect(parked.at(-1)).toMatchObject({ id: 'late', type: 'scale', reason: 'the store was down' });
  await cluster.ok('parked', 'retry', String(parked.at(-1).number));
  await cluster.ok('parked', 'discard', String(parked[0].number));
  await eventually(async () => (await client.task('late')).task.state === 'done').finally(() => client.close());
  expect(await cluster.json('parked')).toEqual(parked.slice(1, -1));
  expect((await cluster.run('parked', 'retry', String(parked[0].number))).stderr).toMatch('There is no parked command');
  await eventually(async () => (await cluster.ok('doctor')).includes(`${parked.length - 2} commands parked`));
});
