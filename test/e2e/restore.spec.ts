import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { confirmationFor } from '@billet/contracts';
import { brokenSoFar } from '../checker';
import { done, extremes, images } from '../cases/case';
import { group, host, fleet as fleetOf, manifestOf, cloudConfig } from '../support/fixtures';
import { LocalCluster } from '../support/local-cluster';
import { SeparateServices } from '../support/separate-services';
import { startMongo, startNats } from '../support/servers';
import { eventually } from '../support/wait';
import { slow } from '../support/slow';

const shop = (version: string) =>
  manifestOf(
    [
      group({ instances: 2, networks: [{ name: 'wide', static_ips: ['10.9.0.10', '10.9.0.11'] }] }),
      group({ name: 'db', persistent_disk: 1024, user_data: 'secret' }),
    ],
    { version },
  );

it('a restore is frozen, lists how the hosts differ, and then adopts or removes what is newer', async () => {
  const nats = await startNats();
  const fleet = new SeparateServices(nats.url, 'first.db');
  try {
    await fleet.serveSimulated(fleetOf([host('h', 'z1', { count: 3 })]));
    await fleet.untilHosts(3);
    await done(fleet.configure(cloudConfig()));
    await done(fleet.deploy(shop('1')));
    await fleet.ok('backup', 'monday.billet');
    const [instances, acknowledged] = [await fleet.instances(), [...fleet.acknowledged]];
    expect(statSync(join(fleet.folder, 'monday.billet')).mode & 0o077).toBe(0);

    // The hosts move on, and come to hold stamps that are far ahead of the backup's.
    await done(fleet.change({ type: 'recreate', group: 'web', instance: '0' }));
    const newer = await fleet.instances();
    await done(fleet.deploy(manifestOf([group({ persistent_disk: 1024 })], { name: 'blog' })));
    expect((await fleet.run('-n', 'restore', 'monday.billet')).stderr).toMatch('already holds a cluster');
    await Promise.all(['conductor', 'scheduler'].map((name) => fleet.kill(name)));
    fleet.env.BILLET_STORE = 'second.db';
    await fleet.ok('-n', 'restore', 'monday.billet');
    const before = fleet.journal().length;
    await Promise.all(['conductor', 'scheduler'].map((name) => fleet.restart(name)));

    expect((await fleet.run('scale', 'web', '1')).stderr).toMatch('frozen after a restore');
    const { differences, epoch } = await fleet.json('confirm-restore', '--dry-run');
    expect(differences.map(({ kind, deployment }) => `${kind} ${deployment}`).sort()).toEqual([
      'adopted-vm shop',
      'unknown-disk null',
      'unknown-vm blog',
    ]);
    // As if the hosts had not answered when the differences were shown.
    const unseen = fleet.onBus((bus) => bus.ask('confirmRestore', { epoch, confirmation: confirmationFor([]) }));
    await expect(unseen).rejects.toThrow('were not shown');
    expect([await fleet.instances(), fleet.journal().length]).toEqual([instances, before]);

    const asked = fleet.start('confirm-restore');
    asked.child.stdin.end('y\n');
    expect((await asked.ended).stdout).toMatch(/of shop\/web\/0, which is newer than the backup[^]*confirmed/);
    expect(fleet.journal().slice(before)).toMatchObject([{ action: 'stop', deployment: 'blog' }]);
    await eventually(async () => isDeepStrictEqual(await fleet.instances(), newer));
    // The scheduler hears of the confirmation by itself, maybe after the conductor.
    await eventually(async () => (await fleet.json('disks', '--orphaned')).length > 0);
    expect(await fleet.json('disks', '--orphaned')).toMatchObject([{ deployment: 'unknown', size: 1024 }]);

    // The same name starts again at version 0, and hosts still take its orders.
    await done(fleet.deploy(manifestOf([group({ instances: 3 })], { name: 'blog' })));
    await done(fleet.deploy(shop('2')));
    expect(await fleet.ok('events')).toMatch(/BackupRestored[^]*RestoreConfirmed/);
    const evidence = { ...(await fleet.evidence(join(fleet.folder, 'second.db'))), acknowledged };
    // What the lost events allowed cannot be judged by the restored ones. Addresses and disks can.
    expect(brokenSoFar(evidence).filter((fault) => !fault.startsWith('promise 3'))).toEqual([]);
  } finally {
    await fleet.close();
    await nats.stop();
  }
});

slow('moves a local cluster from the embedded store to MongoDB, and takes no damaged backup', async () => {
  const [mongo, cluster] = await Promise.all([startMongo(), LocalCluster.simulating()]);
  try {
    await done(cluster.deploy(shop('1')));
    const instances = await cluster.instances();
    await cluster.ok('backup', 'move.billet');
    expect((await cluster.run('-n', 'restore', 'move.billet')).stderr).toMatch('Run "billet down" first');
    await cluster.ok('down');
    const cutOff = cluster.write(readFileSync(join(cluster.folder, 'move.billet')).subarray(0, -20), 'cut.billet');
    expect(await cluster.run('-n', 'restore', cutOff)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/^cut.billet.*damaged/),
    });

    await cluster.ok('-n', 'restore', 'move.billet', '--mongodb', mongo.url('moved'));
    await cluster.up();
    await cluster.ok('-n', 'confirm-restore');
    await eventually(() => cluster.journal().filter(({ action }) => action === 'ready').length === 6);
    await eventually(async () => (await cluster.instances()).every(({ state }) => state === 'running'));
    expect(await cluster.instances()).toEqual(instances);
    expect(await cluster.plan(shop('1'))).toMatchObject({ diff: [], steps: [] });
    await eventually(async () => /ok +store +MongoDB/.test(await cluster.ok('doctor')));
  } finally {
    await cluster.close();
    await mongo.stop();
  }
});

slow('a restore leaves a VM that has migrated since the backup running where it is, with its disk', async () => {
  const nats = await startNats();
  const fleet = new SeparateServices(nats.url, 'first.db');
  try {
    await fleet.serveSimulated(fleetOf([host('h', 'z1', { count: 2 })]));
    await fleet.untilHosts(2);
    await done(fleet.configure(cloudConfig()));
    await done(fleet.deploy(manifestOf([group({ persistent_disk: 1024 })])));
    await fleet.ok('backup', 'monday.billet');
    await done(fleet.change({ type: 'migrate', group: 'web', instance: '0' }));
    const [instances, disks, hosts, journal] = [
      await fleet.instances(),
      await fleet.disks(),
      await fleet.hosts(),
      fleet.journal(),
    ];

    await Promise.all(['conductor', 'scheduler'].map((name) => fleet.kill(name)));
    fleet.env.BILLET_STORE = 'second.db';
    await fleet.ok('-n', 'restore', 'monday.billet');
    await Promise.all(['conductor', 'scheduler'].map((name) => fleet.restart(name)));
    expect((await fleet.json('confirm-restore', '--dry-run')).differences).toMatchObject([{ kind: 'moved-vm' }]);
    await fleet.ok('-n', 'confirm-restore');

    await eventually(async () => (await fleet.json('migrations')).length === 0);
    expect([await fleet.instances(), await fleet.disks(), fleet.journal()]).toEqual([instances, disks, journal]);
    expect((await fleet.hosts()).map(({ used }) => used)).toEqual(hosts.map(({ used }) => used));
  } finally {
    await fleet.close();
    await nats.stop();
  }
});

slow('a restore takes VMs of a later release back through the gate, with the disks that they have now', async () => {
  const nats = await startNats();
  const fleet = new SeparateServices(nats.url, 'first.db');
  const release = (version: string) => manifestOf([group({ instances: 4, persistent_disk: 1024 })], { version });
  try {
    await fleet.serveSimulated(fleetOf([host('h', 'z1', { count: 3 })]));
    await fleet.untilHosts(3);
    await done(fleet.configure(cloudConfig()));
    await done(fleet.deploy(release('1')));
    await fleet.ok('backup', 'monday.billet');
    await done(fleet.deploy(release('2')));
    await done(fleet.change({ type: 'evict', group: 'web', instance: '0', moveDisks: true }));
    const disksOf = async () => [
      (await fleet.instances()).map(({ disk, host }) => [disk, host]),
      (await fleet.disks()).map(({ id, orphaned_at: at }) => [id, at === null]).sort(),
    ];
    const [disks, hosts, before] = [await disksOf(), await fleet.hosts(), fleet.journal().length];

    await Promise.all(['conductor', 'scheduler'].map((name) => fleet.kill(name)));
    fleet.env.BILLET_STORE = 'second.db';
    await fleet.ok('-n', 'restore', 'monday.billet');
    await Promise.all(['conductor', 'scheduler'].map((name) => fleet.restart(name)));
    await fleet.ok('-n', 'confirm-restore');

    await eventually(async () => (await images(fleet)).every((one) => one === 'running app/1'));
    expect(extremes(fleet.journal().slice(before), 4)).toEqual({ fewestHealthy: 3, mostRunning: 4 });
    expect(await disksOf()).toEqual(disks);
    await eventually(async () =>
      isDeepStrictEqual(
        (await fleet.hosts()).map(({ used }) => used),
        hosts.map(({ used }) => used),
      ),
    );
  } finally {
    await fleet.close();
    await nats.stop();
  }
});
