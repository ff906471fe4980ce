import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { DiskView, EventView, FleetPlan, HostView } from '@billet/contracts';
import { done, refused } from '../cases/case';
import { guestsUnder } from '../support/guest-processes';
import { LedgerWriter } from '../support/ledger';
import { within } from '../support/namespaces';
import { pooledManifest, PoolFleet } from '../support/pool-fleet';
import { slow } from '../support/slow';
import { STORE } from '../support/snapshot-fleet';
import { eventually } from '../support/wait';

/* A real guest on a real Ceph. Each test goes on from the last. */

let fleet: PoolFleet;

const deploy = (more: object) => fleet.task('deploy', fleet.write(pooledManifest(more)));
const dataSum = () => fleet.inDb(`cat ${STORE}/data* | md5sum`);
const hostView = async (name: string) => (await fleet.json<HostView[]>('hosts')).find((one) => one.name === name)!;
const setHostTimeout = (timeout: string) =>
  fleet.ok('update-cloud-config', fleet.write(fleet.cloud({ health: { host_timeout: timeout } })));
const untilRunning = (on: string) =>
  eventually(async () => fleet.db().then(({ host, state }) => host === on && state === 'running'), 200_000);

/** Cuts the guest's host off until it is lost. The long timeout then comes back, since a boot can starve the other agent. */
async function loseHost(host: string) {
  await setHostTimeout('8s');
  const mend = fleet.cutFromBus(host);
  await eventually(async () => (await hostView(host)).fate === 'lost', 100_000);
  await setHostTimeout('10m');
  return mend;
}

beforeAll(async () => {
  fleet = new PoolFleet();
  await fleet.servePooled();
}, 300_000);

afterAll(() => fleet.close());

it('keeps a disk in the pool, claims its room there, and gives hosts a key that is good for nothing else', async () => {
  const { disk, host } = await fleet.db();
  const asHost =
    (...command: string[]) =>
    () =>
      within(fleet.hosts[host]!, ...command, '--conf', fleet.ceph.config, '--id', 'billet');
  fleet.ceph.sh('ceph osd pool create other');

  expect([fleet.ceph.images(), fleet.filesOn(host, 'disks')]).toEqual([[disk], []]);
  expect(await fleet.json('pools')).toMatchObject([{ name: 'ceph', hosts: 2, used: 32, limit: 512 }]);
  await refused(deploy({ persistent_disk_type: 'pooled-1024' }), 'pool billet has 480 MiB free of the 992 asked');
  expect((await fleet.run('doctor')).stdout).toContain('ceph answers, and has 32 of 512 MiB claimed');
  expect(asHost('sh', '-c', 'rbd ls other "$@" 2>&1 >/dev/null || exit 9', '-')).toThrow();
  expect(asHost('sh', '-c', 'ceph osd blocklist add 10.6.0.99:0/0 "$@" 2>/dev/null', '-')).toThrow();
  expect(asHost('rbd', 'ls', 'billet')()).toContain(disk);
  const seen = [
    readFileSync(`/proc/${[...guestsUnder(fleet.folder).values()][0]}/cmdline`, 'utf8'),
    await fleet.ok('--json', 'events'),
    ...Array.from(fleet.services.values(), ({ output }) => output.stderr),
  ].join();
  expect(seen).toContain('"driver":"rbd"');
  for (const user of ['billet', 'billet-scheduler']) expect(seen).not.toContain(fleet.ceph.keyOf(user));
});

slow(
  'drains its host live with no copy of the disk, grows it, and takes snapshots of only its changes',
  async () => {
    const before = await fleet.db();
    fleet.writeDisk('data1', 12_288);
    const first = await fleet.snapshot();
    const writer = new LedgerWriter(fleet, fleet.ip);
    await writer.goesOn();

    expect(await fleet.json<FleetPlan>('drain', before.host, '--dry-run')).toMatchObject({
      fits: true,
      moves: [{ copy: 128 + 200 }],
    });
    await done(fleet.task('drain', before.host));
    await done(fleet.task('uncordon', before.host));
    await done(deploy({ persistent_disk_type: 'pooled-48' }));

    const { acknowledged, broken } = await writer.goesOn();
    writer.close();
    expect([broken, fleet.lost(acknowledged), fleet.leftOn(before.host).filter((one) => one.includes('/'))]).toEqual([
      false,
      [],
      [],
    ]);
    expect(await fleet.db()).toMatchObject({ host: before.other, vm: before.vm, disk: before.disk });
    await eventually(() => Number(fleet.inDb(`df -k ${STORE} | awk 'END { print $2 }'`)) > 36_000);
    const sum = fleet.settleDisk();
    const second = await fleet.snapshot();
    expect(second).toMatchObject({ parent: first.id, size: 48 });
    expect(await fleet.sumOfExport(second.id)).toBe(sum);
    expect(fleet.ceph.sh(`rbd snap ls billet/${before.disk}`).match(/snapshot-\S+/g)).toEqual([second.id]);
    fleet.writeDisk('data2', 16);
  },
  240_000,
);

it('bars a host that is cut off before its instance starts elsewhere, loses no acknowledged write, and lets the host back in', async () => {
  const before = await fleet.db();
  const writer = new LedgerWriter(fleet, fleet.ip);
  const oldQemu = guestsUnder(fleet.folder).get(before.vm)!;
  const early = await writer.goesOn();

  const mend = await loseHost(before.host);
  await untilRunning(before.other);

  await eventually(async () => (await writer.counts()).broken);
  const { acknowledged } = await writer.counts();
  writer.close();
  expect(acknowledged).toBeGreaterThan(early.acknowledged + 10);
  expect([fleet.lost(acknowledged), (await fleet.db()).disk]).toEqual([[], before.disk]);
  expect([...guestsUnder(fleet.folder).values()]).toContain(oldQemu);
  const until = fleet.ceph.blocklist()[`${fleet.centre.addresses[before.host]}:0/0`]!;
  expect(Number(until.slice(0, 4))).toBeGreaterThan(new Date().getFullYear() + 40);
  const events = await fleet.json<EventView[]>('events', '--limit', '1000');
  const timeOf = (type: string) => Date.parse(events.findLast((one) => one.type === type)!.time);
  expect(timeOf('HostBarred')).toBeLessThanOrEqual(timeOf('VmPlaced'));

  mend();

  await eventually(async () => (await hostView(before.host)).bar === undefined, 100_000);
  expect(fleet.ceph.blocklist()).toEqual({});
  expect([...guestsUnder(fleet.folder).values()]).not.toContain(oldQemu);
}, 400_000);

slow(
  'leaves a guest alone for as long as its pool does not answer',
  async () => {
    const check = { http: { port: 8080, path: '/cgi-bin/stores' }, interval: '1s', timeout: '2s' };
    fleet.inDb(
      `printf '#!/bin/sh\\ndate >${STORE}/now && sync ${STORE}/now && printf "Content-Type: text/plain\\\\r\\\\n\\\\r\\\\n"\\n' >/www/cgi-bin/stores; chmod +x /www/cgi-bin/stores`,
    );
    await done(deploy({ persistent_disk_type: 'pooled-48', health_check: check }));
    const [before, boot] = [await fleet.db(), fleet.bootId()];

    await fleet.ceph.stalled(() =>
      eventually(async () => (await fleet.db()).detail?.includes('it waits for the pool of its disk'), 100_000),
    );

    await untilRunning(before.host);
    expect([(await fleet.db()).vm, fleet.bootId()]).toEqual([before.vm, boot]);
    await done(deploy({ persistent_disk_type: 'pooled-48' }));
  },
  400_000,
);

slow(
  'starts elsewhere after its host has lost power, and back there once that has returned',
  async () => {
    const [before, sum] = [await fleet.db(), dataSum()];
    const mend = await loseHost(before.host).finally(async () => {
      await fleet.kill(before.host);
      process.kill(guestsUnder(fleet.folder).get(before.vm)!, 'SIGKILL');
    });
    await untilRunning(before.other);
    expect(dataSum()).toBe(sum);

    mend();
    await fleet.serveAgent(before.host, 'z1');
    await eventually(async () => (await hostView(before.host)).bar === undefined, 100_000);
    await done(fleet.task('migrate', 'db/0', '--to', before.host));
    expect(dataSum()).toBe(sum);
  },
  400_000,
);

slow(
  'adopts an instance that has failed over since the backup, and bars the silent host first',
  async () => {
    const [before, sum] = [await fleet.db(), dataSum()];
    await fleet.ok('backup', 'before.billet');
    const mend = await loseHost(before.host);
    await untilRunning(before.other);
    const [after, boot] = [await fleet.db(), fleet.bootId()];
    await fleet.kill('scheduler', 'conductor');
    fleet.ceph.sh('ceph osd blocklist clear');
    for (const suffix of ['', '-wal', '-shm']) rmSync(join(fleet.folder, `events.db${suffix}`), { force: true });
    await fleet.ok('-n', 'restore', 'before.billet');
    for (const name of ['scheduler', 'conductor']) await fleet.serve(name, fleet.prefix, name);

    expect(await fleet.ok('-n', 'confirm-restore')).toContain(
      `${after.host} has ${after.vm} of shop/db/0, which is newer than the backup`,
    );

    expect(Object.keys(fleet.ceph.blocklist())).toEqual([`${fleet.centre.addresses[before.host]}:0/0`]);
    mend();
    await eventually(async () => (await hostView(before.host)).bar === undefined, 100_000);
    expect([await fleet.db(), fleet.bootId(), dataSum()]).toMatchObject([
      { vm: after.vm, state: 'running', disk: before.disk },
      boot,
      sum,
    ]);
    expect([...guestsUnder(fleet.folder).keys()]).toEqual([after.vm]);
  },
  400_000,
);

slow(
  'moves the data out of the pool and into it, restores into it, and attaches and deletes its orphans',
  async () => {
    const [first, sum] = [await fleet.db(), dataSum()];
    const snapshot = await fleet.snapshot();

    await done(deploy({ persistent_disk_type: undefined, persistent_disk: 48 }));
    const local = await fleet.db();
    expect([dataSum(), fleet.filesOn(local.host, 'disks').length]).toEqual([sum, 1]);
    await done(fleet.task('cordon', local.host));
    await done(deploy({ persistent_disk_type: 'pooled-48' }));
    expect([(await fleet.db()).host, dataSum()]).toEqual([local.other, sum]);

    for (const [command, what] of [
      ['restore-disk', snapshot.id],
      ['attach-disk', first.disk!],
    ] as const) {
      fleet.writeDisk('data1', 4);
      await done(fleet.task(command, 'db/0', what));
      await fleet.db();
      expect([command, dataSum()]).toEqual([command, sum]);
    }

    const orphans = await fleet.json<DiskView[]>('disks', '--orphaned');
    expect(orphans.map(({ pool }) => pool).sort()).toEqual(['billet', 'billet', undefined]);
    const { id } = orphans.find(({ pool }) => pool)!;
    const raw = fleet.ceph.sh(`rbd export --no-progress billet/${id} - | md5sum`);
    expect(await fleet.sumOfExport((await fleet.snapshot(id)).id)).toBe(raw.slice(0, 32));
    for (const orphan of orphans) await done(fleet.task('delete-disk', orphan.id));
    expect([fleet.ceph.images(), fleet.leftOfJobs(), await fleet.json('pools')]).toMatchObject([
      [first.disk],
      [],
      [{ used: 48 }],
    ]);
  },
  600_000,
);
