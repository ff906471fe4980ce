import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { journalEntrySchema } from '@billet/host';
import { done, refused } from '../cases/case';
import { group, manifestOf } from '../support/fixtures';
import { guestsUnder } from '../support/guest-processes';
import { SeparateServices } from '../support/separate-services';
import { type Server, startNats } from '../support/servers';
import { fromGuest, serving, TINY_CLOUD, tinyGroup, tinyGuest } from '../support/tiny-guest';
import { eventually } from '../support/wait';
import { slow } from '../support/slow';

/* What counts as proof that a QEMU guest is healthy. */

let nats: Server;
let fleet: SeparateServices;

beforeAll(async () => {
  nats = await startNats();
  fleet = new SeparateServices(nats.url, 'events.db');
  await Promise.all([fleet.serveControlPlane(), fleet.serveAgent('h1', 'z1'), fleet.serveAgent('h2', 'z2')]);
  await fleet.untilHosts(2);
  await done(fleet.configure(TINY_CLOUD));
  await fleet.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1');
});

afterAll(async () => {
  await fleet.close();
  await nats.stop();
});

const actionsOn = (host: string) =>
  readFileSync(join(fleet.dataOf(host), 'journal.ndjson'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => journalEntrySchema.parse(JSON.parse(line)).action);

describe('two guests that serve', () => {
  const checking = (http: object, timeout = '20s') =>
    manifestOf([
      tinyGroup({
        instances: 2,
        user_data: serving('httpd -p 8081 -h /www'),
        health_check: { http, interval: '200ms', timeout },
        load_balancer: { name: 'shop', port: 8080 },
      }),
    ]);
  const served = async () => Promise.all((await fleet.instances()).map((one) => fromGuest(one)));

  beforeAll(() => done(fleet.deploy(checking({ port: 8080 }))));

  it('both go on serving when a mistyped check fails its canary, and take a good one without a restart', async () => {
    const endpoints = await fleet.endpoints();
    expect(endpoints).toHaveLength(2);
    await refused(fleet.deploy(checking({ port: 8080, path: '/helth' }, '1s')), 'its new health check');
    expect([await fleet.endpoints(), await served()]).toEqual([endpoints, ['web-0\n', 'web-1\n']]);

    await done(fleet.deploy(checking({ port: 8081 })));
    await eventually(async () => (await fleet.instances()).every(({ forwards }) => forwards.length === 2));
    expect([await fleet.endpoints(), await served()]).toEqual([endpoints, ['web-0\n', 'web-1\n']]);
    expect(actionsOn('h1').sort()).toEqual(['ready', 'ready', 'start', 'start']);
  });

  it('are both looked after by an agent that cannot read the record of one, which doctor names', async () => {
    const [first] = await fleet.instances();
    const pids = guestsUnder(fleet.folder);
    const [record, stamp] = [`vms/${first!.vm}/vm.json`, 'stamps/shop.json'].map((name) =>
      join(fleet.dataOf('h1'), name),
    );
    await fleet.kill('h1');
    for (const path of [record!, stamp!]) writeFileSync(path, '');
    await fleet.restart('h1');
    await eventually(() => fleet.logOf('h1').includes(`create ${first!.vm}: done`));
    expect(await fleet.run('doctor')).toMatchObject({ status: 1, stdout: expect.stringContaining(record!) });
    expect([await served(), guestsUnder(fleet.folder)]).toEqual([['web-0\n', 'web-1\n'], pids]);

    await done(fleet.change({ type: 'delete-deployment' }));
    expect([guestsUnder(fleet.folder).size, readFileSync(record!, 'utf8')]).toEqual([0, '']);
  });
});

slow("does not count an earlier boot's signal when a host comes back from a drain in place", async () => {
  const user_data = '#!/bin/sh\nsleep 8\necho "now serving"\nwget -qO- "$(cat /run/billet/signal-url)/success"';
  const db = group({ name: 'db', azs: ['z2'], persistent_disk: 16, user_data });
  await done(fleet.deploy(manifestOf([db], { name: 'store', update: { wait_for_signal: '5m' } })));
  await done(fleet.maintain({ type: 'drain', hosts: ['h2'], disks: 'in-place' }));
  await fleet.startMaintenance({ type: 'uncordon', hosts: ['h2'] });

  const { vm } = await eventually(async () =>
    (await fleet.instances('store')).find(({ state }) => state === 'running'),
  );
  const { text } = await fleet.onBus((bus) => bus.ask('console', { host: 'h2', vm: vm! }));
  expect(text.match(/now serving/g)).toHaveLength(2);
  expect(actionsOn('h2')).toEqual(['start', 'ready', 'stop', 'start', 'ready']);
});
