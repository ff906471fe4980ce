import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { done } from '../cases/case';
import { brokenPromises } from '../checker';
import { REAL_LAG_MS } from '../support/evidence';
import { manifestOf } from '../support/fixtures';
import { guestsUnder } from '../support/guest-processes';
import { SeparateServices } from '../support/separate-services';
import { type Server, startNats } from '../support/servers';
import { TINY_CLOUD, tinyGroup, tinyGuest } from '../support/tiny-guest';
import { eventually } from '../support/wait';

/* On QEMU guests the checker has only the agents' journals and real clocks to go by, and still has to find bugs. */

const BUGS = ['no-floor-check', 'claims-never-released', 'no-healing'];
const TEN_MINUTES = 600_000;

let nats: Server;
let fleet: SeparateServices;

beforeAll(async () => {
  nats = await startNats();
  fleet = new SeparateServices(nats.url, 'events.db');
  const folder = join(fleet.folder, 'planted');
  execFileSync(process.execPath, ['test/planted/build.mjs', folder, ...BUGS]);
  fleet.build = join(folder, 'dist/billet.js');
});

afterAll(async () => {
  await fleet.close();
  await nats.stop();
});

it('catches a broken floor, a stray claim and an instance that is not healed, on a real guest', async () => {
  await Promise.all([fleet.serveControlPlane(), fleet.serveAgent('h1', 'z1')]);
  await fleet.untilHosts(1);
  await done(fleet.configure(TINY_CLOUD));
  await fleet.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1');
  await done(fleet.deploy(manifestOf([tinyGroup({ disruption_budget: { min_available: 1 } })])));
  expect(brokenPromises(await fleet.evidence())).toEqual([]);

  const [first] = guestsUnder(fleet.folder).keys();
  await done(fleet.change({ type: 'recreate', group: 'web', instance: '0' }));
  const found = brokenPromises(await fleet.evidence());
  expect(found).toContain(`promise 3: stopping ${first} left shop/web with 0 healthy, under its floor of 1`);
  expect(found).toContain(`promise 7: claim ${first} is held for no instance`);

  // The checker expects healing only of a guest that was healthy for long enough to be noticed.
  const ready = fleet.journal().findLast(({ action }) => action === 'ready')!;
  await eventually(() => Date.now() > ready.time + REAL_LAG_MS);
  const [pid] = guestsUnder(fleet.folder).values();
  process.kill(pid!, 'SIGKILL');
  const { name, state } = await eventually(async () =>
    (await fleet.instances()).find((one) => one.state === 'failing'),
  );
  // Nothing more will happen, so it is judged as if its ten minutes were up.
  const evidence = await fleet.evidence();
  expect(brokenPromises({ ...evidence, now: evidence.now + TEN_MINUTES })).toContain(
    `promise 7: shop/${name} is ${state}, and could be healed`,
  );
});
