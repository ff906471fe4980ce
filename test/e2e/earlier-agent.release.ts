import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { done, refused } from '../cases/case';
import { BILLET } from '../support/billet';
import { group, manifestOf } from '../support/fixtures';
import { guestsUnder } from '../support/guest-processes';
import { SeparateServices } from '../support/separate-services';
import { type Server, startNats } from '../support/servers';
import { fromGuest, serving, TINY_CLOUD, tinyGroup, tinyGuest } from '../support/tiny-guest';
import { eventually } from '../support/wait';

/* An upgrade does the agents last, so this version's services have to run the guests of an earlier version's agent. */

const { EARLIER_BILLET } = process.env;
if (!EARLIER_BILLET) throw new Error('Set EARLIER_BILLET to the dist/billet.js of an earlier version.');

let nats: Server;
let fleet: SeparateServices;

const SIGNAL = 'wget -qO- "$(cat /run/billet/signal-url)/success"';

const shop = (http: object, edition: string, timeout = '20s') =>
  manifestOf([
    tinyGroup({
      instances: 2,
      user_data: serving(`echo ${edition} >/www/index.html; httpd -p 8081 -h /www`),
      health_check: { http, interval: '200ms', timeout },
      load_balancer: { name: 'shop', port: 8080 },
    }),
  ]);
const served = async () => Promise.all((await fleet.instances()).map((one) => fromGuest(one)));

beforeAll(async () => {
  nats = await startNats();
  fleet = new SeparateServices(nats.url, 'events.db');
  await fleet.serveControlPlane();
  fleet.build = resolve(EARLIER_BILLET);
  await fleet.serveAgent('h1', 'z1');
  fleet.build = BILLET;
  await fleet.untilHosts(1);
  await done(fleet.configure(TINY_CLOUD));
  await fleet.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1');
});

afterAll(async () => {
  await fleet.close();
  await nats.stop();
});

it('deploys and updates guests', async () => {
  await done(fleet.deploy(shop({ port: 8080 }, 'first')));
  await done(fleet.deploy(shop({ port: 8080 }, 'second')));
  expect([await served(), (await fleet.endpoints()).length]).toEqual([['second\n', 'second\n'], 2]);
});

it('stops a mistyped check at its canary, and replaces no VM', async () => {
  const pids = guestsUnder(fleet.folder);
  await refused(fleet.deploy(shop({ port: 8080, path: '/helth' }, 'second', '1s')), 'web/0');
  await eventually(async () => (await fleet.endpoints()).length === 2);
  expect([await served(), guestsUnder(fleet.folder)]).toEqual([['second\n', 'second\n'], pids]);
});

it('takes a changed check', async () => {
  await done(fleet.deploy(shop({ port: 8081 }, 'second')));
  await eventually(async () => (await fleet.instances()).every(({ forwards }) => forwards.length === 2));
  await eventually(async () => (await fleet.endpoints()).length === 2);
  expect(await served()).toEqual(['second\n', 'second\n']);
});

it('starts a guest again that is healthy by its signal', async () => {
  const db = group({ name: 'db', persistent_disk: 16, user_data: `#!/bin/sh\n${SIGNAL}` });
  await done(fleet.deploy(manifestOf([db], { name: 'store', update: { wait_for_signal: '5m' } })));
  const [{ vm, disk }] = (await fleet.instances('store')) as [never];
  await done(fleet.change({ type: 'stop', group: 'db', instance: '0' }, 'store'));
  await done(fleet.change({ type: 'start', group: 'db', instance: '0' }, 'store'));
  expect(await fleet.instances('store')).toMatchObject([{ vm, disk, state: 'running' }]);
});

it('is never asked to migrate a guest', async () => {
  await refused(
    fleet.change({ type: 'migrate', group: 'db', instance: '0' }, 'store'),
    'an earlier version of Billet made',
  );
  await refused(fleet.maintain({ type: 'drain', hosts: ['h1'], live: true, timeoutMs: 1000 }), 'It cannot migrate');
  await done(fleet.maintain({ type: 'uncordon', hosts: ['h1'] }));
});

it("hands its guests over to this version's agent, which restarts none and can delete them", async () => {
  const [pids, endpoints] = [guestsUnder(fleet.folder), await fleet.endpoints()];
  expect(pids.size).toBe(3);
  await fleet.kill('h1');
  await fleet.restart('h1');
  // The agent writes of a guest in its journal once it has that guest's orders.
  await eventually(() => new Set(fleet.journal().map(({ vm }) => vm)).size >= pids.size);
  await eventually(async () => (await fleet.instances('store'))[0]?.state === 'running');
  expect([guestsUnder(fleet.folder), await fleet.endpoints()]).toEqual([pids, endpoints]);
  expect(await served()).toEqual(['second\n', 'second\n']);

  const { vm } = (await fleet.instances())[0]!;
  await done(fleet.change({ type: 'restart', group: 'web', instance: '0' }));
  await refused(fleet.change({ type: 'migrate', group: 'web', instance: '0' }), 'an earlier version of Billet made');
  expect(readFileSync(`/proc/${guestsUnder(fleet.folder).get(vm!)}/status`, 'utf8')).toMatch('Seccomp:\t2');
  expect(await served()).toEqual(['second\n', 'second\n']);

  for (const name of ['shop', 'store']) await done(fleet.change({ type: 'delete-deployment' }, name));
  expect(guestsUnder(fleet.folder).size).toBe(0);
});
