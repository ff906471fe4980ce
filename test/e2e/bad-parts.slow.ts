import { ParkedCommands } from '@billet/bus';
import { openStore } from '@billet/event-store';
import { jetstream } from '@nats-io/jetstream';
import { cloudConfig, group, manifestOf } from '../support/fixtures';
import { Caller } from '../support/http';
import { LocalCluster } from '../support/local-cluster';
import { DONE } from '../support/operator';
import { eventually } from '../support/wait';

/* A reused id, a stale command or a broken stream affects nothing but itself. */

let cluster: LocalCluster;

const named = (name: string, version = '1', az = 'z1') => manifestOf([group({ azs: [az] })], { name, version });
const scale = (id: string, deployment: string, count: number) => ({
  id,
  type: 'scale',
  deployment,
  group: 'web',
  count,
});
const messageOf = (command: { deployment: string }) => ({
  subject: `billet.command.deployment.${command.deployment}`,
  data: Buffer.from(JSON.stringify(command)),
});

beforeAll(async () => {
  cluster = await LocalCluster.simulating();
  expect(await cluster.deploy(named('shop'))).toEqual(DONE);
});
afterAll(() => cluster.close());

describe('one id on two commands', () => {
  const call = (where: string, file: object, key: string) =>
    new Caller(cluster.api, cluster.address.password).call(`${where}?wait=60`, JSON.stringify(file), {
      'content-type': 'application/yaml',
      'idempotency-key': key,
    });
  const deploy = (name: string, version: string, key: string) =>
    call(`PUT /deployments/${name}`, named(name, version), key);
  const refusal = { status: 409, body: { detail: expect.stringContaining('already used for another command') } };

  it('is refused to the second, whether that is for a deployment or the fleet', async () => {
    expect(await deploy('a', '1', 'used')).toMatchObject({ status: 200, body: { state: 'done' } });
    expect(await deploy('b', 'sick', 'used')).toMatchObject(refusal);
    expect(await deploy('a', '2', 'used')).toMatchObject(refusal);
    expect(await call('PUT /cloud-config', cloudConfig(), 'used')).toMatchObject(refusal);
    expect(await deploy('a', '1', 'used')).toMatchObject({ status: 200, body: { state: 'done' } });
    expect((await cluster.json('deployments')).map(({ name }) => name)).toEqual(['a', 'shop']);
  });

  it('goes to one of those that race for it, and each sender hears its own outcome', async () => {
    const names = ['r1', 'r2', 'r3'];
    const answers = await Promise.all(names.map((name) => deploy(name, '1', 'raced')));
    const winners = names.filter((_, at) => answers[at]!.status === 200);
    expect(answers.filter(({ status }) => status !== 200)).toMatchObject([refusal, refusal]);
    expect(await cluster.json('task', 'raced')).toMatchObject({ deployment: winners[0], state: 'done' });
  });

  it('is refused, and not dropped, when it is also the Nats-Msg-Id', () =>
    cluster.onBus(async (bus) => {
      const states: string[] = [];
      bus.subscribe('task', { id: 'plain' }, ({ state }) => states.push(state));
      const post = (count: number) => {
        const { subject, data } = messageOf(scale('plain', 'shop', count));
        return jetstream(bus.connection).publish(subject, data, { msgID: 'plain' });
      };
      await post(2);
      await eventually(() => states.includes('done'));
      await eventually(async () => !(await post(3)).duplicate, 20_000);
      await eventually(() => states.includes('rejected'));
      expect(await cluster.instances()).toHaveLength(2);
    }));
});

it('refuses to retry a parked command that a later one has overtaken', async () => {
  const older = messageOf(scale('older', 'shop', 5));
  await cluster.onBus((bus) => new ParkedCommands(bus.connection).add('conductor', older, 'the store was down'));
  await cluster.ok('-d', 'shop', 'scale', 'web', '3');
  const [{ number }] = await cluster.json('parked');
  expect(await cluster.run('parked', 'retry', String(number))).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/scale web to 3\) has been accepted since this command was sent/),
  });
  expect([(await cluster.json('parked')).length, (await cluster.instances()).length]).toEqual([1, 3]);
});

describe('beside a deployment whose stream cannot be loaded', () => {
  const CAUSE = /The events of deployment broken cannot be read from version \d+ on/;

  beforeAll(async () => {
    expect(await cluster.deploy(named('broken', '3', 'z3'))).toEqual(DONE);
    await cluster.ok('down');
    const store = await openStore(cluster.store);
    await store.append('deployment/broken', await store.head('deployment/broken'), [{ type: 'TaskEnded', schema: 1 }]);
    await store.close();
    await cluster.up();
    await eventually(async () => (await cluster.instances()).every(({ state }) => state === 'running'));
  });

  it('lists go on, and doctor names it', async () => {
    const [doctor, deployments, ...lists] = await Promise.all([
      cluster.run('doctor'),
      ...['deployments', 'instances', 'vms', 'tasks', 'events'].map((list) => cluster.json(list)),
    ]);
    expect(doctor).toMatchObject({ status: 1, stdout: expect.stringMatching(CAUSE) });
    expect(deployments.filter(({ unreadable }) => unreadable)).toMatchObject([{ name: 'broken' }]);
    expect(lists.map(({ length }) => length > 0)).toEqual([true, true, true, true]);
  });

  it('other deployments change, and other hosts drain', async () => {
    expect(await cluster.deploy(named('shop', '2'))).toEqual(DONE);
    await cluster.ok('drain', 'z1-a', '--dry-run');
    expect(await cluster.maintain({ type: 'drain', hosts: ['z1-a'] })).toEqual(DONE);
  });

  it('its own commands are refused with the cause, and so are those that could take what it uses', async () => {
    const runs = await Promise.all([
      cluster.run('-d', 'broken', 'scale', 'web', '2'),
      cluster.run('-n', 'delete-image', 'app/3'),
      cluster.run('-n', 'update-cloud-config', cluster.write(cloudConfig())),
    ]);
    for (const { status, stdout, stderr } of runs)
      expect([status, stdout + stderr]).toEqual([1, expect.stringMatching(CAUSE)]);
  });
});
