import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { STREAMS } from '@billet/contracts';
import { cloudConfig, fleet, manifest } from '../support/fixtures';
import { LocalCluster } from '../support/local-cluster';
import { DONE } from '../support/operator';
import { SmallDisk } from '../support/small-disk';
import { eventually } from '../support/wait';

const refusedWith = (text: string | RegExp) => ({ status: 1, stderr: expect.stringMatching(text) });

describe('a local cluster on a disk of 500 MiB', () => {
  let disk: SmallDisk;
  let cluster: LocalCluster;
  let store: string;

  const running = async () => (await cluster.instances()).filter(({ state }) => state === 'running').length;

  /** The bus gives back a few pages as it moves to memory, and a command could fit in those. */
  async function fill() {
    disk.fill();
    expect(await running()).toBeGreaterThan(0);
    await eventually(() => !existsSync(join(disk.folder, 'home/nats/jetstream/$G/streams', STREAMS.commands.name)));
    disk.fill();
  }

  beforeAll(() => {
    disk = new SmallDisk(500);
    cluster = new LocalCluster();
    cluster.env.BILLET_HOME = join(disk.folder, 'home');
    store = join(cluster.env.BILLET_HOME, 'events.db');
  });
  afterAll(async () => {
    await cluster.close().finally(() => disk.remove());
  });

  it('comes up, and deploys', async () => {
    await cluster.up('--simulate', cluster.write(fleet()));
    expect(await cluster.configure(cloudConfig())).toEqual(DONE);
    expect(await cluster.deploy(manifest({ instances: 2 }))).toEqual(DONE);
  });

  it('says so when the disk has filled, and goes on once there is room', async () => {
    disk.fill();
    expect(await cluster.run('scale', 'web', '5')).toMatchObject(refusedWith(/The disk that holds .* is full/));
    expect(await cluster.run('doctor')).toMatchObject({ status: 1, stdout: expect.stringMatching('is full: 0 MiB') });
    expect(await running()).toBe(2);
    disk.makeRoom();
    await cluster.ok('scale', 'web', '3');
    expect(await running()).toBe(3);
  });

  it('tells a task that is under way why it waits, and finishes it once there is room', async () => {
    const deploying = cluster.start('-n', 'deploy', cluster.write(manifest({ instances: 3 }, 'slow')));
    await eventually(() => deploying.output.stdout.includes('Task'));
    await fill();
    await eventually(() => /is waiting\. The disk that holds .* is full/.test(deploying.output.stderr));
    disk.makeRoom();
    expect(await deploying.ended).toMatchObject({ status: 0 });
    await eventually(async () => (await running()) === 3);
  });

  it('can be shut down on a full disk, and does not start on one', async () => {
    disk.fill();
    await cluster.ok('down');
    disk.fill();
    expect(await cluster.run('up', '--detach')).toMatchObject(refusedWith(/The disk that holds .* is full/));
    disk.makeRoom();
    await cluster.up();
    await eventually(async () => (await running()) === 3);
    await cluster.ok('down');
  });

  it('does not start on a store that is empty, missing or corrupt, and leaves it as it is', async () => {
    const good = readFileSync(store);
    for (const suffix of ['-wal', '-shm']) rmSync(store + suffix, { force: true });
    for (const [bytes, cause] of [
      [Buffer.alloc(0), 'events.db is missing or empty'],
      [Buffer.from(good).fill(0xff, 4096, 8192), 'events.db is damaged'],
    ] as const) {
      writeFileSync(store, bytes);
      expect(await cluster.run('up', '--detach')).toMatchObject(refusedWith(cause));
      expect(readFileSync(store).equals(bytes)).toBe(true);
    }
    rmSync(store);
    expect(await cluster.run('up', '--detach')).toMatchObject(refusedWith('events.db is missing or empty'));
    writeFileSync(store, good);
    await cluster.up();
    await eventually(async () => (await running()) === 3);
  });
});
