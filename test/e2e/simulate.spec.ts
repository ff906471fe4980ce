import { join } from 'node:path';
import { Unanswered } from '@billet/bus';
import { done, refused } from '../cases/case';
import type { CliOperator } from '../support/cli-operator';
import { journalIn } from '../support/evidence';
import { cloudConfig, fleet, group, host, manifestOf } from '../support/fixtures';
import { LocalCluster } from '../support/local-cluster';
import { SeparateServices } from '../support/separate-services';
import { type Server, startNats } from '../support/servers';
import { slow } from '../support/slow';
import { eventually } from '../support/wait';

const CONFIG = cloudConfig({ health: { host_timeout: '3s' } });
/** Each has a disk, so it waits for its host, and is not healed away from under the test. */
const PINNED = { instances: 2, persistent_disk: 1024, heal: false };

const untilStates = (operator: CliOperator, ...states: string[]) =>
  eventually(async () => (await operator.instances()).map(({ state }) => state).join() === states.join());

const untilHost = (operator: CliOperator, name: string, state: string) =>
  eventually(async () => (await operator.hosts()).find((one) => one.name === name)?.state === state);

const refusal = (status: number, words: string) => ({ status, stderr: expect.stringContaining(words) });

describe('on a local simulated fleet', () => {
  let cluster: LocalCluster;
  const actionsOn = (vm: string | null) => cluster.journal().flatMap((one) => (one.vm === vm ? one.action : []));
  const vmsOn = async (host: string, ms?: number) =>
    (await cluster.onBus((bus) => bus.ask('inventory', { host }, ms))).vms;

  beforeAll(async () => {
    cluster = await LocalCluster.simulating(
      fleet([host('a', 'z1'), host('b', 'z1'), host('stuck', 'z2', { hangs_on: 'start' })]),
      CONFIG,
    );
    await done(cluster.deploy(manifestOf([group(PINNED)])));
  });
  afterAll(() => cluster.close());

  it('makes a VM with no health check unhealthy, and healthy again', async () => {
    const { host: on, vm } = (await cluster.instances())[0]!;
    expect(await cluster.json('simulate', 'unhealthy', 'web/0')).toEqual({ action: 'unhealthy', host: on, vm });
    await eventually(async () => (await cluster.instances())[0]!.state.startsWith('fail'));
    expect(await cluster.ok('simulate', 'healthy', 'web/0')).toBe(`The VM of web/0 (${vm}, on ${on}) is healthy.\n`);
    await untilStates(cluster, 'running', 'running');
    expect(actionsOn(vm)).toEqual(['start', 'ready', 'unhealthy', 'ready']);
  });

  it('cuts a host off, so that its VM runs on and orders do not reach it until it is back', async () => {
    const { host: on, vm } = (await cluster.instances())[1]!;
    await cluster.ok('simulate', 'host-cut', on!);
    const stopping = await cluster.startChange({ type: 'stop', group: 'web', instance: '1' });
    await untilHost(cluster, on!, 'silent');
    expect(actionsOn(vm)).toEqual(['start', 'ready']);
    await cluster.ok('simulate', 'host-on', on!);
    await stopping.outcome();
    await untilStates(cluster, 'running', 'stopped');
    expect(actionsOn(vm)).toEqual(['start', 'ready', 'stop']);
  });

  it('refuses what makes no sense, and a viewer, and changes nothing', async () => {
    const before = cluster.journal();
    await cluster.ok('issue-credentials', 'viewer', 'guest');
    expect(
      await Promise.all([
        cluster.run('simulate', 'crash', 'web/1'),
        cluster.run('simulate', 'crash', 'web/7'),
        cluster.run('simulate', 'crash', 'web'),
        cluster.run('simulate', 'host-off', 'nowhere'),
        cluster.run('simulate', 'flood', 'a'),
        cluster.run('--credentials', 'guest.json', 'simulate', 'crash', 'web/0'),
      ]),
    ).toMatchObject([
      refusal(1, 'is not running on'),
      refusal(1, 'There is no instance web/7'),
      refusal(2, 'Say which instance'),
      refusal(1, 'There is no host nowhere'),
      refusal(2, 'host-off, host-cut, host-on'),
      refusal(1, 'These credentials do not allow that'),
    ]);
    expect(cluster.journal()).toEqual(before);
  });

  async function hangAStart(name: string) {
    const deploy = await cluster.startDeploy(manifestOf([group({ azs: ['z2'] })], { name }));
    await eventually(async () => (await vmsOn('stuck')).length === 1);
    return deploy;
  }

  slow('gives up a start that hangs at its deadline, and releases its claim', async () => {
    await refused((await hangAStart('blog')).outcome(), 'stuck: it was not started in time');
    await eventually(async () => (await cluster.hosts()).find(({ name }) => name === 'stuck')?.vms === 0);
    expect(await vmsOn('stuck')).toEqual([]);
  });

  it('powers off a host in the middle of a start that hangs', async () => {
    await hangAStart('wiki');
    await cluster.ok('simulate', 'host-off', 'stuck');
    await untilHost(cluster, 'stuck', 'silent');
    await expect(vmsOn('stuck', 200)).rejects.toThrow(Unanswered);
  });

  slow('powers a host off, with its VM, and has it back after "down" and "up"', async () => {
    const { host: on, vm } = (await cluster.instances())[0]!;
    await cluster.ok('simulate', 'host-off', on!);
    expect(actionsOn(vm).at(-1)).toBe('crash');
    expect(await cluster.run('simulate', 'host-cut', on!)).toMatchObject(refusal(1, `${on} is off`));
    await untilHost(cluster, on!, 'silent');
    await cluster.ok('down');
    await cluster.up();
    expect((await cluster.hosts()).map(({ state }) => state)).toEqual(['up', 'up', 'up']);
  });
});

describe('on separate services', () => {
  let nats: Server;
  let services: SeparateServices;

  beforeAll(async () => {
    nats = await startNats();
    services = new SeparateServices(nats.url, 'events.db');
    await services.serveControlPlane('--simulate', services.write(fleet()));
  });
  afterAll(async () => {
    await services.close();
    await nats.stop();
  });

  it('is refused for a real host, and reaches the right one of several simulating agents', async () => {
    await services.serveAgent('real', 'z3');
    await services.untilHosts(1);
    expect(await services.run('simulate', 'crash', 'web/0')).toMatchObject(refusal(1, 'has no simulated host'));

    const [a, b] = ['a', 'b'].map((name) => join(services.folder, name)) as [string, string];
    const serve = (name: string, az: string, data: string) =>
      services.serve(name, 'compute-agent', '--data', data, '--simulate', services.write(fleet([host(name, az)])));
    await Promise.all([serve('a', 'z1', a), serve('b', 'z2', b)]);
    await services.untilHosts(3);
    expect(await services.run('simulate', 'host-off', 'real')).toMatchObject(refusal(1, 'real is a real host'));
    await done(services.configure(CONFIG));
    await done(services.deploy(manifestOf([group({ ...PINNED, heal: true, azs: ['z1', 'z2'] })])));

    const actionsIn = (data: string) => journalIn(data).map(({ action }) => action);
    await services.ok('simulate', 'crash', 'web/0');
    await services.ok('simulate', 'host-off', 'b');
    await untilHost(services, 'b', 'silent');
    expect(actionsIn(b)).toEqual(['start', 'ready', 'crash']);
    await services.ok('simulate', 'host-on', 'b');
    await eventually(() => [a, b].every((data) => actionsIn(data).join() === 'start,ready,crash,start,ready'));
    await untilStates(services, 'running', 'running');

    await services.kill('b');
    expect(await services.run('simulate', 'host-off', 'b')).toMatchObject(refusal(1, 'does not answer'));
  });
});
