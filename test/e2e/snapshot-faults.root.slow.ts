import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { done, refused } from '../cases/case';
import { guestsUnder } from '../support/guest-processes';
import { LedgerWriter } from '../support/ledger';
import { hookedManifest, S3, SnapshotFleet, STORE } from '../support/snapshot-fleet';
import { eventually } from '../support/wait';

/* Faults in mid-snapshot. After each, the guest's writes go on, and whatever is listed can be restored. */

let fleet: SnapshotFleet;

const restartAgent = async (host: string) => (await fleet.kill(host), fleet.serveAgent(host, 'z1'));

/** The guest takes writes throughout, the snapshot fails for this cause, and nothing of it is listed or left. */
async function fails(attempt: () => Promise<{ ok: boolean; error: string }>, cause: string | RegExp) {
  const [listed, writer] = [await fleet.snapshots(), new LedgerWriter(fleet)];
  await writer.goesOn();
  await refused(attempt(), cause);
  const { acknowledged, broken } = await writer.goesOn();
  writer.close();
  expect([broken, fleet.lost(acknowledged), await fleet.snapshots()]).toEqual([false, [], listed]);
  await eventually(() => fleet.leftOfJobs().length === 0);
}

/** The next snapshot is a full one, with no step by hand, and holds every block of the disk. */
async function expectRecovery() {
  const sum = fleet.settleDisk();
  const { id, parent } = await fleet.snapshot();
  expect([parent, await fleet.sumOfExport(id)]).toEqual([null, sum]);
  fleet.writeDisk('data', 512);
}

beforeAll(async () => {
  fleet = new SnapshotFleet();
  await Promise.all([fleet.startS3(), fleet.serveLedger(hookedManifest({ persistent_disk: 600 }))]);
  await fleet.backUpTo(S3);
  await fleet.snapshot();
}, 300_000);

afterAll(() => fleet.close());

it('releases a frozen guest whose agent is killed', async () => {
  const { host } = await fleet.db();
  fleet.inDb('touch /tmp/hold; rm /tmp/hooked');
  await fails(async () => {
    const task = fleet.task('take-snapshot', 'db/0');
    await eventually(() => fleet.inDb('cat /tmp/hooked') === 'freeze');
    await fleet.kill(host);
    await eventually(() => fleet.inDb('cat /tmp/hooked') === 'freeze\nthaw');
    fleet.inDb('rm /tmp/hold');
    await fleet.serveAgent(host, 'z1');
    return task;
  }, 'agent was restarted');
}, 300_000);

it('survives the death of the agent', async () => {
  const { host } = await fleet.db();
  await fails(() => fleet.inMidSnapshot(() => restartAgent(host)), 'agent was restarted');
  await expectRecovery();
}, 300_000);

it('survives the death of the S3 server', async () => {
  await fails(() => fleet.inMidSnapshot(() => fleet.killS3()), /backup store/);
  await fleet.startS3();
  await expectRecovery();
  const whole = (await fleet.snapshots()).flatMap(({ id }) => [`${id}.json`, `${id}.qcow2`]).sort();
  await eventually(() => String(fleet.inS3()) === String(whole));
}, 300_000);

it('survives the death of QEMU', async () => {
  const [{ vm }, listed] = [await fleet.db(), await fleet.snapshots()];
  await refused(
    fleet.inMidSnapshot(() => process.kill(guestsUnder(fleet.folder).get(vm)!, 'SIGKILL')),
    /its VM (stopped|was)/,
  );
  expect(await fleet.snapshots()).toEqual(listed);
  await eventually(() => fleet.inDb('echo up') === 'up');
  await expectRecovery();
}, 300_000);

it('fails the snapshot, and not the guest, when old blocks run out of scratch space', async () => {
  const overwrite = () =>
    fleet.inDb(
      `tr '\\0' x </dev/zero | head -c 1048576 >/tmp/x; for i in $(seq 300); do cat /tmp/x; done 1<>${STORE}/large; sync`,
    );
  overwrite();
  await fails(
    () => fleet.inMidSnapshot(overwrite),
    'the guest wrote over more old blocks than their 264 MiB of scratch space',
  );
  fleet.inDb(`rm ${STORE}/large; sync`);
  await expectRecovery();
}, 600_000);

it('shows a schedule that fails for a full backup store, and takes it up again once there is room', async () => {
  const folder = join(fleet.folder, 'small');
  const mount = (options: string) => execFileSync('mount', ['-t', 'tmpfs', '-o', options, 'tmpfs', folder]);
  mkdirSync(folder);
  mount('size=1m');
  try {
    // Each service has a mount namespace of its own, from when it started.
    await fleet.kill('scheduler');
    await Promise.all([fleet.serve('scheduler', fleet.prefix, 'scheduler'), restartAgent((await fleet.db()).host)]);
    await fleet.backUpTo({ url: folder });
    await fails(() => fleet.task('take-snapshot', 'db/0'), /no space left/i);

    await done(fleet.task('deploy', fleet.write(hookedManifest({ persistent_disk: 600, snapshots: { every: '1h' } }))));

    await eventually(async () => (await fleet.run('snapshots')).stderr.includes('shop/db/0 has failed'));
    expect((await fleet.run('doctor')).stdout).toMatch(/shop\/db\/0 has failed .*no space left/i);
    mount('remount,size=600m');
    await eventually(async () => (await fleet.snapshots()).some(({ reason }) => reason === 'schedule'));
    expect((await fleet.run('snapshots')).stderr).toBe('');
  } finally {
    execFileSync('umount', ['--lazy', folder]);
  }
}, 400_000);
