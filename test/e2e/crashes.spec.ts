import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { BilletClient } from '@billet/client';
import type { TaskView } from '@billet/contracts';
import { brokenPromises } from '../checker';
import { done } from '../cases/case';
import { Billet } from '../support/billet';
import { cloudConfig, fileOf, fleet as fleetOf, group, host, manifestOf } from '../support/fixtures';
import { LocalCluster } from '../support/local-cluster';
import { relayTo } from '../support/relay';
import { SeparateServices } from '../support/separate-services';
import { type Server, startMongo, startNats } from '../support/servers';
import { eventually } from '../support/wait';
import { slow } from '../support/slow';

/* Real processes, killed for real. The hypervisors are simulated, because their journal is the judge. */

const starts = (operator: { journal(): { action: string; instance: string }[] }) =>
  operator.journal().filter(({ action }) => action === 'start');

describe('separate services on MongoDB', () => {
  let mongo: Awaited<ReturnType<typeof startMongo>>;
  let nats: Server;
  let fleet: SeparateServices;
  let fleets = 0;

  beforeAll(async () => (mongo = await startMongo()));
  afterAll(() => mongo.stop());

  async function start(hosts: object[], count: number) {
    nats = await startNats();
    fleet = new SeparateServices(nats.url, mongo.url(`crashes${++fleets}`));
    await fleet.serveSimulated(fleetOf(hosts));
    await fleet.untilHosts(count);
    await done(fleet.configure(cloudConfig({ health: { host_timeout: '10m' } })));
  }

  afterEach(async () => {
    const faults = brokenPromises(await fleet.evidence());
    await fleet.close();
    await nats.stop();
    expect(faults).toEqual([]);
  });

  slow(
    'break neither capacity, a strict group nor an address with two schedulers, two conductors and twenty racing deploys',
    async () => {
      await start([host('h', 'z1', { count: 12, ram: 8192 })], 12);
      await Promise.all(['scheduler', 'conductor'].map((service) => fleet.serve(`second ${service}`, service)));
      const client = await BilletClient.connect(fleet.address);
      const outcomes = await Promise.all(
        Array.from({ length: 20 }, async (_, n) => {
          const groups = [
            group({ instances: 2, vm_type: '4g', networks: [{ name: 'wide' }] }),
            group({ name: 'db', affinity_groups: [n % 4 ? 'apart' : 'together'] }),
          ];
          const manifest = { file: fileOf(manifestOf(groups, { name: `shop-${n}` })) };
          fleet.acknowledged.push(`race-${n}`);
          return client.follow(
            await client.submit({ id: `race-${n}`, type: 'deploy', deployment: `shop-${n}`, manifest }),
          );
        }),
      ).finally(() => client.close());
      const won = outcomes.filter(({ state }) => state === 'done').length;
      expect(won).toBeGreaterThanOrEqual(6);
      expect(outcomes.filter(({ failure }) => failure?.code === 'unplaced')).toHaveLength(20 - won);
      expect([won < 13, starts(fleet).length, (await fleet.hosts()).reduce((sum, { vms }) => sum + vms, 0)]).toEqual([
        true,
        3 * won,
        3 * won,
      ]);
    },
  );

  it('move the work of replicas that keep the bus and lose the store', async () => {
    await start([host('h', 'z1', { count: 3 })], 3);
    const services = ['scheduler', 'conductor'];
    const relay = await relayTo(fleet.store);
    await Promise.all(services.map((name) => fleet.serve(`cut-off ${name}`, name, '--store', relay.url)));
    // Those two become the oldest, which commit and take commands.
    await Promise.all(services.map((name) => fleet.kill(name).then(() => fleet.restart(name))));
    const agree = (name: string) => fleet.replicasOf(name).join() === fleet.replicasOf(`cut-off ${name}`).join();
    await eventually(() => services.every((name) => fleet.replicasOf(name).length === 2 && agree(name)));
    await done(fleet.deploy(manifestOf([group({ instances: 2 })])));

    relay.cut();
    await eventually(() => services.every((name) => fleet.exitOf(`cut-off ${name}`) === 1));
    expect(fleet.logOf('cut-off scheduler')).toMatch('cannot reach the store, and another can');
    await eventually(() => services.every((name) => fleet.replicasOf(name).length === 1));
    await done(fleet.change({ type: 'scale', group: 'web', count: 3 }));
    expect([starts(fleet).length, ...services.map((name) => fleet.exitOf(name))]).toEqual([3, null, null]);
  });
});

slow('a service waits at its start for a store and a bus that are slow to answer', async () => {
  const [nats, mongo] = await Promise.all([startNats(), startMongo()]);
  const relays = await Promise.all([mongo.url('slow'), nats.url].map((url) => relayTo(url, { silent: true })));
  const late = new Billet({ BILLET_STORE: relays[0]!.url, BILLET_NATS_URL: relays[1]!.url });
  const { child, output, ended } = late.start('serve', 'conductor');
  const said = (words: string) => eventually(() => output.stderr.includes(words) || child.exitCode !== null);
  await said('not connected yet');
  relays[0]!.wake();
  await said('not connected yet: Cannot reach NATS');
  relays[1]!.wake();
  await said('"msg":"ready"');
  child.kill();
  const { status } = await ended;
  late.removeFolder();
  await Promise.all([nats.stop(), mongo.stop()]);
  expect(status).toBe(0);
});

describe('a local cluster', () => {
  let cluster: LocalCluster;
  const pidIn = (file: string) => JSON.parse(readFileSync(join(cluster.home, file), 'utf8')).pid;
  const slowly = (version: string) =>
    manifestOf([group({ instances: 4 })], { version, update: { update_watch_time: '500-300000' } });
  const begin = (version: string) =>
    cluster.json<TaskView>('-n', '--no-wait', 'deploy', cluster.write(slowly(version)));

  beforeEach(async () => {
    cluster = await LocalCluster.simulating();
    await done(cluster.deploy(slowly('1')));
  });

  afterEach(() => cluster.close());

  slow('starts nats-server again when it dies with its data, and the rollout goes on', async () => {
    const task = await begin('2');
    const pid = pidIn('nats/process.json');
    process.kill(pid, 'SIGSTOP');
    rmSync(join(cluster.home, 'nats/jetstream'), { recursive: true });
    process.kill(pid, 'SIGKILL');
    await eventually(async () => (await cluster.json<TaskView>('task', task.id)).state === 'done');
    await eventually(() => cluster.json('hosts'));
    await done(cluster.change({ type: 'scale', group: 'web', count: 5 }));
    expect(starts(cluster)).toHaveLength(9);
    expect(brokenPromises(await cluster.evidence())).toEqual([]);
  });

  it('adopts its guests after it is killed, and `down` clears up after a kill', async () => {
    const kill = async () => {
      process.kill(pidIn('cluster.json'), 'SIGKILL');
      await eventually(async () => (await cluster.run('hosts')).status === 1);
    };
    const task = await begin('2');
    await kill();
    await cluster.up();
    expect(await cluster.json('task', task.id)).toMatchObject({ state: 'done' });
    expect(starts(cluster)).toHaveLength(8);
    expect(brokenPromises(await cluster.evidence())).toEqual([]);

    await kill();
    await cluster.ok('down');
    expect(cluster.journal().slice(-4)).toMatchObject(Array(4).fill({ action: 'stop', image: 'app/2' }));
    expect((await cluster.run('hosts')).stderr).toMatch('No cluster is running');
  });
});
