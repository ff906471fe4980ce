import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { FleetPlan, Plan } from '@billet/contracts';
import { done, refused } from '../cases/case';
import { qemusUnder } from '../support/guest-processes';
import { LEDGER_IP, LedgerFleet, ledgerManifest, LedgerWriter } from '../support/ledger';
import { within } from '../support/namespaces';
import { slow } from '../support/slow';
import { eventually } from '../support/wait';

/* A lone database on a bridge, with a client that writes over one connection throughout. Each test goes on from the last. */

let fleet: LedgerFleet;
let writer: LedgerWriter;
let boot: string;

const inGuest = (script: string) => fleet.inGuest(LEDGER_IP, script);

async function expectUndisturbed() {
  const { acknowledged, broken } = await writer.goesOn();
  expect({ broken, boot: fleet.bootId(), lost: fleet.lost(acknowledged) }).toEqual({ broken: false, boot, lost: [] });
  const { host, other } = await fleet.db();
  await eventually(() => fleet.leftOn(other).length + fleet.filesOn(host, 'migrations').length === 0);
  expect(qemusUnder(fleet.folder)).toHaveLength(1);
}

beforeAll(async () => {
  fleet = new LedgerFleet();
  await fleet.serveLedger();
  writer = new LedgerWriter(fleet);
  boot = fleet.bootId();
  await writer.goesOn();
}, 300_000);

afterAll(() => fleet.close());

it('drains the host of a lone database, as its plan says, and the client notices nothing', async () => {
  const { host, other, vm, disk } = await fleet.db();
  inGuest('nslookup -type=a 0.db.shop.billet');
  const plan = await fleet.json<FleetPlan>('drain', host, '--dry-run');
  expect(plan).toMatchObject({ fits: true, stops: [], moves: [{ vm, to: other, copy: 128 + 200 + 64 }] });

  const log = await fleet.ok('-n', 'drain', host);

  expect(log).toMatch(new RegExp(`shop/db/0 migrated from ${host} to ${other}, with a pause of [\\d,]+ ms`));
  expect(await fleet.db()).toMatchObject({ host: other, vm, disk, state: 'running' });
  expect(await fleet.json('disks')).toMatchObject([{ id: disk, host: other, orphaned_at: null }]);
  await expectUndisturbed();
  const actions = (name: string) =>
    readFileSync(join(fleet.folder, name, 'journal.ndjson'), 'utf8').match(/(?<="action":")\w+/g);
  expect([actions(host), actions(other)]).toEqual([['start', 'ready'], ['migrate']]);
  await done(fleet.task('uncordon', host));
});

it('has the names, the console, the signal and the anti-spoofing rules follow the guest', async () => {
  expect(inGuest('nslookup -type=a 0.db.shop.billet')).toContain(LEDGER_IP);
  inGuest('echo after the move >/dev/console');
  expect(await fleet.ok('logs', 'db/0')).toMatch(/guest: db-0 is up[^]*after the move/);
  expect(inGuest('wget -qO- "$(cat /run/billet/signal-url)/success" && echo heard')).toContain('heard');
  const pings = 'for from in 10.7.0.200 10.7.0.99; do ping -c1 -W1 -I $from 10.7.0.1 >/dev/null; echo $?; done';
  expect(inGuest(`ip addr add 10.7.0.99/24 dev eth0; ${pings}; ip addr del 10.7.0.99/24 dev eth0`)).toBe('0\n1');
});

it("closes the hosts' migration ports to guests", async () => {
  const servers = [61_000, 62_000].map((port) =>
    fleet.atFront('socat', `TCP-LISTEN:${port},bind=10.6.0.1,fork`, 'SYSTEM:echo open'),
  );
  await eventually(() => within(fleet.centre.front, 'ss', '-Hltn').match(/:6[12]000/g)?.length === 2);
  expect(inGuest('for port in 61000 62000; do echo $port $(nc -w 2 10.6.0.1 $port 2>/dev/null); done')).toBe(
    '61000\n62000 open',
  );
  for (const server of servers) server.kill();
});

slow('stays where it is if the target cannot write, and migrates once it can', async () => {
  const { host, other } = await fleet.db();
  const blocked = join(fleet.folder, other, 'disks');
  rmSync(blocked, { recursive: true });
  writeFileSync(blocked, '');
  await refused(
    fleet.task('migrate', 'db/0'),
    new RegExp(`db/0 stays on ${host}: 1 attempt failed[^]*${other}: EEXIST`),
  );
  rmSync(blocked);
  await expectUndisturbed();

  await done(fleet.task('migrate', 'db/0', '--to', other));
  expect(await fleet.db()).toMatchObject({ host: other });
  expect(inGuest('nslookup -type=a 0.db.shop.billet')).toContain(LEDGER_IP);
  await expectUndisturbed();
});

it('grows the disk and its file system under the running guest', async () => {
  const file = fleet.write(ledgerManifest({ persistent_disk: 256 }));
  expect((await fleet.json<Plan>('plan', file)).steps).toMatchObject([
    { action: 'grow', changes: ['disk 64 -> 256 MiB'] },
  ]);
  await done(fleet.task('deploy', file));
  await eventually(() => Number(inGuest("df -m /var/vcap/store | awk 'END {print $2}'")) > 200);
  expect(await fleet.json('disks')).toMatchObject([{ size: 256 }]);
  await expectUndisturbed();
});

slow('shows its progress, and can be called off', async () => {
  const { host } = await fleet.db();
  const shape = (...how: string[]) => within(fleet.hosts[host]!, 'tc', 'qdisc', ...how);
  shape('add', 'dev', 'mgmt', 'root', 'tbf', 'rate', '16mbit', 'burst', '64k', 'latency', '50ms');
  const migrating = fleet.task('migrate', 'db/0');
  await eventually(async () => /\d+ of \d+ MiB, \d+ MiB\/s, \d+[sm] left/.test(await fleet.ok('migrations')));
  await done(fleet.task('cancel-migration', 'db/0'));
  await refused(migrating, /cancelled its migration/);
  shape('del', 'dev', 'mgmt', 'root');
  expect(await fleet.db()).toMatchObject({ host });
  await expectUndisturbed();
});

slow("migrates a guest whose image is in the source's cache only, and then back", async () => {
  const { other } = await fleet.db();
  rmSync(join(fleet.folder, other, 'images'), { recursive: true });
  writeFileSync(join(fleet.folder, other, 'images'), '');
  await done(fleet.task('migrate', 'db/0'));
  rmSync(join(fleet.folder, other, 'images'));
  await done(fleet.task('migrate', 'db/0'));
  await expectUndisturbed();
  // The root disk is read only at a boot.
  await done(fleet.task('restart', 'db/0', '--force'));
  writer.close();
  [writer, boot] = [new LedgerWriter(fleet), fleet.bootId()];
  await expectUndisturbed();
});

slow('stays where it is if the target runs out of space part-way', async () => {
  const { host, other } = await fleet.db();
  const disks = join(fleet.folder, other, 'disks');
  const onTarget = (...command: string[]) =>
    execFileSync('nsenter', ['-m', '-t', String(fleet.services.get(other)!.child.pid), ...command]);
  inGuest('dd if=/dev/urandom of=/var/vcap/store/data bs=1M count=8; sync');
  onTarget('mount', '-t', 'tmpfs', '-o', 'size=4m', 'tmpfs', disks);
  await refused(fleet.task('migrate', 'db/0'), `stays on ${host}`, 'No space left');
  expect(onTarget('ls', disks).toString()).toBe('');
  onTarget('umount', disks);
  await expectUndisturbed();
});

slow(
  'migrates 50 times in a row',
  async () => {
    for (let left = 50; left > 0; left--) {
      const { other } = await fleet.db();
      await done(fleet.task('migrate', 'db/0'));
      expect(await fleet.db()).toMatchObject({ host: other, state: 'running' });
    }
    await expectUndisturbed();
  },
  1_200_000,
);
