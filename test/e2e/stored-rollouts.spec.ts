import { cpSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import type { InstanceView, TaskView } from '@billet/contracts';
import { done, during, extremes } from '../cases/case';
import { LocalCluster } from '../support/local-cluster';
import { slow, slowCases } from '../support/slow';
import { eventually } from '../support/wait';

/* Version 0.2.0 was shut down in the middle of these updates, from app/1 to app/2. Each has 4 of `web`, with a floor of 3. */

describe.each(
  slowCases([
    // Two of `web` are updated. The others, and the two of `db` with their disks, are not.
    { name: 'paused-rolling', vms: 6, toUpdate: 4, toUndo: 2, fewestOfWeb: 3 },
    // The new set is healthy, and waits for the swap.
    { name: 'paused-blue-green', vms: 8, toUpdate: 0, toUndo: 0, fewestOfWeb: 4 },
  ]),
)('$name', ({ name, vms, toUpdate, toUndo, fewestOfWeb }) => {
  const stored = (file: string) => resolve('test/stored/format-2', name, file);
  const expected = (file: string) => JSON.parse(readFileSync(stored(file), 'utf8'));
  const instances: InstanceView[] = expected('instances.json');
  let cluster: LocalCluster;

  const listVms = () => cluster.onBus((bus) => bus.ask('vms', {}));
  const vmsOf = (list: readonly { vm: string | null }[]) => list.map(({ vm }) => vm).sort();
  const web = (list: InstanceView[]) => list.filter(({ group }) => group === 'web');

  beforeEach(async () => {
    cluster = new LocalCluster();
    cpSync(stored('home'), cluster.home, { recursive: true });
    const before = cluster.journal().length;
    await cluster.up();
    await eventually(() => cluster.journal().length >= before + 2 * vms);
    await eventually(async () => (await listVms()).filter(({ state }) => state === 'running').length === vms);
    await eventually(async () => (await cluster.endpoints()).length === 4);
  });
  afterEach(() => cluster.close());

  async function expectToEndOn(image: string, starts: number, step: () => Promise<unknown>) {
    const entries = await during(cluster, step);
    expect(entries.flatMap((one) => (one.action === 'start' ? one.image : []))).toEqual(Array(starts).fill(image));
    const ofWeb = entries.filter(({ instance }) => instance.startsWith('web/'));
    expect(extremes(ofWeb, vms - (instances.length - 4)).fewestHealthy).toBe(fewestOfWeb);

    const now = await cluster.instances();
    expect(now).toMatchObject(instances.map(({ name, az, disk }) => ({ name, az, disk, image, state: 'running' })));
    expect((await listVms()).map(({ id }) => id).sort()).toEqual(vmsOf(now));
    expect(vmsOf(await cluster.endpoints())).toEqual(vmsOf(web(now)));
    expect(await cluster.disks()).toMatchObject(expected('disks.json'));
  }

  it('comes up paused as it was, and its task finishes after "resume"', async () => {
    expect(await cluster.instances()).toMatchObject(instances);
    expect(vmsOf(await cluster.endpoints())).toEqual(vmsOf(web(instances)));
    expect(await cluster.json('deployments')).toMatchObject([{ rollout: 'paused' }]);
    const open = (await cluster.json<TaskView[]>('tasks')).filter(({ state }) => state === 'running');
    expect(open).toMatchObject([{ description: 'deploy shop' }]);

    await expectToEndOn('app/2', toUpdate, async () => {
      await done(cluster.change({ type: 'resume' }));
      expect(await cluster.json('task', open[0]!.id)).toMatchObject({ state: 'done' });
    });
    expect(await cluster.json('plan', stored('shop.yml'))).toMatchObject({ fits: true, diff: [], steps: [] });
  });

  slow('rolls back, and keeps the VMs that were never updated', () =>
    expectToEndOn('app/1', toUndo, () => done(cluster.change({ type: 'rollback', revision: 1 }))),
  );
});
