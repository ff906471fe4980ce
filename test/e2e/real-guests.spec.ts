import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { STREAMS, type TaskView } from '@billet/contracts';
import { jetstreamManager } from '@nats-io/jetstream';
import { parse } from 'yaml';
import { brokenPromises } from '../checker';
import { done, orphans } from '../cases/case';
import { manifestOf } from '../support/fixtures';
import { guestsUnder } from '../support/guest-processes';
import { SeparateServices } from '../support/separate-services';
import { type Server, startMongo, startNats } from '../support/servers';
import { fromGuest, serving, TINY_CLOUD, tinyGroup, tinyGuest } from '../support/tiny-guest';
import { slow } from '../support/slow';
import { eventually } from '../support/wait';

/* QEMU guests, through the services as separate processes, on MongoDB. */

let mongo: Awaited<ReturnType<typeof startMongo>>;
let nats: Server;
let fleet: SeparateServices;
let fleets = 0;

beforeAll(async () => (mongo = await startMongo()));
afterAll(() => mongo.stop());

beforeEach(async () => {
  nats = await startNats();
  fleet = new SeparateServices(nats.url, mongo.url(`guests${++fleets}`));
  await fleet.serveControlPlane();
  await done(fleet.configure(TINY_CLOUD));
  await fleet.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1');
});

afterEach(async () => {
  await fleet.close();
  await nats.stop();
});

const filesOf = (host: string, folder: string) =>
  existsSync(join(fleet.dataOf(host), folder)) ? readdirSync(join(fleet.dataOf(host), folder)) : [];

async function expectPromisesKept() {
  const vms = await fleet.onBus((bus) => bus.ask('vms', {}));
  expect(vms.map(({ id }) => id).sort()).toEqual([...guestsUnder(fleet.folder).keys()].sort());
  expect(brokenPromises(await fleet.evidence())).toEqual([]);
}

it('boots guests across zones that know who they are, and deletes them without a trace', async () => {
  await Promise.all([fleet.serveAgent('h1', 'z1'), fleet.serveAgent('h2', 'z2')]);
  await fleet.untilHosts(2);
  // The image was uploaded before this, so what the hosts fetch can only come from the store.
  await fleet.onBus(async ({ connection }) => {
    for (const { name } of Object.values(STREAMS)) await (await jetstreamManager(connection)).streams.delete(name);
  });
  const jobs = [{ name: 'shop', properties: { port: 8080, motto: 'it\'s "$(fine)"' } }];
  const user_data = serving('ip -4 -o addr show eth0 >/www/address');
  await done(fleet.deploy(manifestOf([tinyGroup({ instances: 2, azs: ['z1', 'z2'], jobs, user_data })])));

  const instances = await fleet.instances();
  expect(instances).toMatchObject([
    { az: 'z1', host: 'h1', state: 'running' },
    { az: 'z2', host: 'h2', state: 'running' },
  ]);
  for (const one of instances) {
    expect(await fromGuest(one)).toBe(`web-${one.index}\n`);
    expect(await fromGuest(one, '/address')).toContain(`inet ${one.ips[0]}/16`);
    expect(JSON.parse(await fromGuest(one, '/jobs.json'))).toEqual(jobs);
    expect(parse(await fromGuest(one, '/meta-data'))).toMatchObject({
      'instance-id': one.vm,
      'billet-instance': one.name.slice(4),
      'availability-zone': one.az,
      'billet-host': one.host,
    });
  }
  expect(await fleet.ok('-d', 'shop', 'logs', 'web/1')).toContain('guest: web-1 is up');
  expect(await fleet.ok('events')).not.toContain('$(fine)');
  await expectPromisesKept();

  await done(fleet.change({ type: 'delete-deployment' }));
  expect(guestsUnder(fleet.folder).size).toBe(0);
  expect(['h1', 'h2'].flatMap((host) => [...filesOf(host, 'vms'), ...filesOf(host, 'disks')])).toEqual([]);
  expect(await fleet.hosts()).toMatchObject(Array(2).fill({ vms: 0, used: { cpu: 0, ram: 0, disk: 0 } }));
  expect(await fleet.json('deployments')).toEqual([]);
  await expectPromisesKept();
});

slow('lands a VM on another host when others have broken folders, and logs their errors', async () => {
  const hosts = { 'no-vms': '4096', 'no-stamps': '2048', sound: '1024' };
  await Promise.all(Object.entries(hosts).map(([name, ram]) => fleet.serveAgent(name, 'z1', '--ram', ram)));
  await fleet.untilHosts(3);
  for (const folder of ['vms', 'stamps']) {
    rmSync(join(fleet.dataOf(`no-${folder}`), folder), { recursive: true, force: true });
    writeFileSync(join(fleet.dataOf(`no-${folder}`), folder), 'not a folder');
  }
  const log = await fleet.ok('-n', 'deploy', fleet.write(manifestOf([tinyGroup()])));
  expect(log).toMatch(/web\/0: no-vms failed to create vm-\w+: ENOTDIR: not a directory/);
  expect(log).toMatch(/web\/0: no-stamps failed to create vm-\w+: cannot record its orders: ENOTDIR/);
  const [instance] = await fleet.instances();
  expect([instance!.host, await fromGuest(instance!)]).toEqual(['sound', 'web-0\n']);
  expect((await fleet.hosts()).map(({ vms }) => vms)).toEqual([0, 0, 1]);
  await expectPromisesKept();
});

slow(
  'adopts a booting guest after every service is killed in mid-deploy, and starts one that is killed again',
  async () => {
    await fleet.serveAgent('h1', 'z1');
    await fleet.untilHosts(1);
    const task = await fleet.json<TaskView>('-n', '--no-wait', 'deploy', fleet.write(manifestOf([tinyGroup()])));
    await eventually(async () => (await fleet.instances())[0]?.forwards.length);
    const before = guestsUnder(fleet.folder);
    const services = ['h1', 'conductor', 'scheduler', 'health-signal'];
    await Promise.all(services.map((name) => fleet.kill(name)));
    await Promise.all(services.map((name) => fleet.restart(name)));
    expect(await fleet.json('task', task.id)).toMatchObject({ state: 'done' });
    const [instance] = await eventually(
      async () => (await fleet.instances()).every(({ state }) => state === 'running') && fleet.instances(),
    );
    expect([guestsUnder(fleet.folder), await fromGuest(instance!)]).toEqual([before, 'web-0\n']);

    process.kill(before.get(instance!.vm!)!, 'SIGKILL');
    await eventually(
      () => ![undefined, before.get(instance!.vm!)].includes(guestsUnder(fleet.folder).get(instance!.vm!)),
    );
    const healed = await eventually(async () => (await fleet.instances()).find(({ state }) => state === 'running'));
    expect([healed.vm, await fromGuest(healed), filesOf('h1', 'vms')]).toEqual([instance!.vm, 'web-0\n', [healed.vm]]);
    await expectPromisesKept();
  },
);

slow(
  'keeps what a guest wrote through a replacement, a growth, and a move that is killed while it copies',
  async () => {
    await Promise.all([fleet.serveAgent('h1', 'z1'), fleet.serveAgent('h2', 'z2')]);
    await fleet.untilHosts(2);
    const script = [
      'cd /var/vcap/store',
      '[ -f data ] || head -c 8000000 /dev/urandom >data',
      'echo boot >>boots',
      'echo $(sha256sum <data) $(wc -l <boots) $(cat /sys/block/vdc/serial) $(df -m . | awk \'NR == 2 {print ($2 > 40 ? "large" : "small")}\') >/www/disk',
    ].join('\n');
    const db = (more: object) =>
      manifestOf([tinyGroup({ user_data: serving(script), update: { move_disks: true }, ...more })]);
    const read = async () => (await fromGuest((await fleet.instances())[0]!, '/disk')).trim().split(' ');

    await done(fleet.deploy(db({ persistent_disk: 32 })));
    const [sum, ...rest] = await read();
    expect([sum, ...rest]).toEqual([expect.stringMatching(/^\w{64}$/), '-', '1', 'billet-persistent', 'small']);
    const [{ disk }] = (await fleet.instances()) as [never];

    await done(fleet.deploy(db({ persistent_disk: 64 })));
    expect(await read()).toEqual([sum, '-', '2', 'billet-persistent', 'large']);

    // Requests for chunks are shared within a queue group. By joining it and never answering, the test stalls the copy.
    const task = await fleet.onBus(async ({ connection }) => {
      const stalls = [1, 2, 3].map(() => connection.subscribe('billet.host.h1.disk-chunk', { queue: 'compute-agent' }));
      await connection.flush();
      const accepted = await fleet.json<TaskView>(
        '-n',
        '--no-wait',
        'deploy',
        fleet.write(db({ persistent_disk: 64, azs: ['z2'] })),
      );
      await eventually(() => stalls.some((one) => one.getReceived() > 0));
      await Promise.all([fleet.kill('h2'), fleet.kill('h1')]);
      return accepted;
    });
    expect(filesOf('h2', 'disks')).toEqual([expect.stringMatching(/\.part$/)]);
    await Promise.all([fleet.restart('h2'), fleet.restart('h1')]);
    expect(await fleet.json('task', task.id)).toMatchObject({ state: 'done' });
    expect(await fleet.instances()).toMatchObject([{ az: 'z2', host: 'h2' }]);
    expect(await read()).toEqual([sum, '-', '3', 'billet-persistent', 'large']);

    expect(await orphans(fleet)).toMatchObject([{ id: disk, host: 'h1' }]);
    execFileSync('qemu-img', ['check', '-q', join(fleet.dataOf('h1'), `disks/${disk}.qcow2`)]);
    await done(fleet.deleteDisk(disk));
    expect(filesOf('h1', 'disks')).toEqual([]);
    await expectPromisesKept();
  },
);
