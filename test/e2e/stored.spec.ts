import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { QemuHypervisor, StampFiles } from '@billet/hypervisor';
import { Billet } from '../support/billet';
import { LocalCluster } from '../support/local-cluster';
import { eventually } from '../support/wait';

/* What earlier versions stored has to open, whole, in this one. */

describe.each(readdirSync('test/stored'))('%s', (format) => {
  const stored = (name: string) => resolve('test/stored', format, name);
  const expected = (name: string) => JSON.parse(readFileSync(stored(name), 'utf8'));

  it('comes up with the same instances and disks, and its manifest replaces no VM', async () => {
    const cluster = new LocalCluster();
    cpSync(stored('home'), cluster.home, { recursive: true });
    const before = cluster.journal().length;
    try {
      await cluster.up();
      const running = expected('instances.json').filter(({ state }: { state: string }) => state === 'running').length;
      await eventually(() => cluster.journal().length === before + 2 * running);
      await eventually(async () =>
        (await cluster.instances()).every(({ state }) => state === 'running' || state === 'stopped'),
      );
      expect(await cluster.instances()).toMatchObject(expected('instances.json'));
      expect(await cluster.disks()).toMatchObject(expected('disks.json'));
      expect(await cluster.json('plan', stored('shop.yml'))).toMatchObject({ fits: true, diff: [], steps: [] });
      await cluster.ok('start', 'web');
      expect((await cluster.instances()).filter(({ state }) => state !== 'running')).toEqual([]);
    } finally {
      await cluster.close();
    }
  });

  if (existsSync(stored('backup.billet')))
    it('has a backup that restores, and a register of credentials that still lists them', async () => {
      const cluster = new LocalCluster();
      cpSync(stored('home'), cluster.home, { recursive: true });
      try {
        await cluster.ok('-n', 'restore', stored('backup.billet'));
        await cluster.up();
        const names = (instances: object[]) => instances.map((one) => Reflect.get(one, 'name'));
        expect(names(await cluster.instances())).toEqual(names(expected('instances.json')));
        expect(await cluster.json('credentials')).toContainEqual(
          expect.objectContaining({ role: 'viewer', name: 'night-shift' }),
        );
      } finally {
        await cluster.close();
      }
    });

  if (existsSync(stored('encrypted.billet')))
    it('has an encrypted backup that restores with its key, with its team, snapshot and summary of use', async () => {
      const cluster = new LocalCluster();
      cpSync(stored('home'), cluster.home, { recursive: true });
      try {
        await cluster.ok('-n', 'restore', stored('encrypted.billet'), '--store-key', stored('store.key'));
        await cluster.up('--store-key', stored('store.key'));
        expect(await cluster.ok('manifest')).toContain('ingress');
        expect(await cluster.json('teams')).toMatchObject([{ name: 'pay', deployments: ['shop'] }]);
        expect(await cluster.json('snapshots')).toHaveLength(1);
        const advice = await cluster.onBus((bus) => bus.ask('recommendations', { minHistoryMs: 0 }));
        expect(advice).toMatchObject([{ group: 'db', recommended: 'small' }, { group: 'web' }]);
      } finally {
        await cluster.close();
      }
    });

  it("has an agent's folder whose VM and stamp are adopted", async () => {
    const scratch = new Billet();
    const dataFolder = join(scratch.folder, 'agent');
    cpSync(stored('agent'), dataFolder, { recursive: true });
    const hypervisor = new QemuHypervisor({ name: 'h1', dataFolder } as never, {} as never);
    try {
      expect(await hypervisor.adopt(() => undefined)).toMatchObject([{ deployment: 'hello', status: 'off', boots: 2 }]);
      expect(await new StampFiles(dataFolder).read()).toEqual([['hello', { epoch: 0, version: expect.any(Number) }]]);
    } finally {
      await hypervisor.close();
      scratch.removeFolder();
    }
  });
});
