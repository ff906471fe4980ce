import { resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import type { InstanceView } from '@billet/contracts';
import { done } from '../cases/case';
import { BridgedFleet } from '../support/bridged-fleet';
import { stockGuest } from '../support/stock-guest';

/* The etcd example, on Debian guests. Its hosts are network namespaces, since three such guests are too slow to nest. */

const SLOW_MS = 3_600_000;
const HOSTS = { h1: 'z1', h2: 'z2', h3: 'z3', spare: 'z1' };

let fleet: BridgedFleet;

const instances = () => fleet.json<InstanceView[]>('instances');
const example = (name: string) => resolve('examples/stock', name);

beforeAll(async () => {
  const image = stockGuest('bios');
  fleet = new BridgedFleet();
  await fleet.serveControlPlane();
  await done(fleet.task('update-cloud-config', example('cloud-config.yml')));
  for (const [name, zone] of Object.entries(HOSTS)) await fleet.serveAgent(name, zone);
  await fleet.ok('upload-image', image, '--os', 'debian', '--version', '12');
  await done(fleet.task('deploy', example('etcd.yml')));
}, SLOW_MS);

afterAll(() => fleet.close());

it(
  'etcd keeps every acknowledged write through a rolling update and a drain',
  async () => {
    const before = await instances();
    const writer = fleet.atFront(
      process.execPath,
      resolve('test/lab/etcd-writer.mjs'),
      ...before.flatMap(({ ips }) => ips),
    );
    const changed = [{ type: 'replace', path: '/instance_groups/0/jobs?', value: [{ name: 'changed' }] }];
    await done(fleet.task('deploy', example('etcd.yml'), '-o', fleet.write(changed)));
    const updated = await instances();
    const { host } = updated.find(({ az }) => az === 'z1')!;
    await done(fleet.task('drain', host!, '--move-disks'));
    writer.stdin.end();
    const report = (await json(writer.stdout)) as Record<string, number>;
    console.log(report);

    expect(updated.filter(({ vm }) => before.some((old) => old.vm === vm))).toEqual([]);
    expect((await instances()).filter((one) => one.state === 'running' && one.host !== host)).toHaveLength(3);
    expect(report.lost).toBe(0);
    expect(report.acknowledged).toBeGreaterThan(100);
  },
  SLOW_MS,
);
