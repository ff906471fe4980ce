import type { InstanceView } from '@billet/contracts';
import { done } from '../cases/case';
import { BridgedFleet } from '../support/bridged-fleet';
import { manifestOf } from '../support/fixtures';
import { within } from '../support/namespaces';
import { slow } from '../support/slow';
import { serving, SHELL, tinyGroup, tinyGuest } from '../support/tiny-guest';
import { eventually } from '../support/wait';

/* Two tiny guests that echo on three ports, on two hosts. The front machine is 10.7.0.1. Each test goes on from the last. */

let fleet: BridgedFleet;
let [db, web] = ['', ''];

const FRONT = '10.7.0.1';
const ECHO = 'for port in 5432 6000 7000; do nc -ll -p $port -e cat & done';
const SHELLS_PORT = { port: 8080, from: FRONT };

function shop(rules: object[], webs = 1) {
  const group = (name: string, more: object) =>
    tinyGroup({ name, user_data: serving(`${SHELL}\n${ECHO}`), heal: false, stop_timeout: '1s', ...more });
  // The health check's port is open to no one, and passes all the same.
  const guarded = {
    ingress: [SHELLS_PORT, ...rules],
    load_balancer: { name: 'db', port: 7000 },
    health_check: { tcp: { port: 6000 }, timeout: '20s' },
  };
  return fleet.write(
    manifestOf([group('db', guarded), group('web', { azs: ['z2'], instances: webs })], { update: { serial: false } }),
  );
}
const FROM_WEB = [{ port: 5432, from: ['web'] }];

const instances = () => fleet.json<InstanceView[]>('instances');

/** Which ports of the database answer. One that is open does so long before the others are given up on. */
function openTo(source: string, ports = [5432, 6000, 7000]) {
  const each = (probe: string) => `for port in ${ports.join(' ')}; do ${probe} & done; wait`;
  const said =
    source === FRONT
      ? within(fleet.centre.front, 'sh', '-c', each(`timeout 4 bash -c "exec 3<>/dev/tcp/${db}/$port && echo $port"`))
      : fleet.inGuest(source, each(`(echo $port; sleep 2) | timeout 4 nc ${db} $port`));
  return (said.match(/^\d+$/gm) ?? []).map(Number).sort();
}

/** Waits for the allowed ports, so that a slow guest fails nothing, and then sees that no other has answered. */
const expectOpen = async (source: string, ports: number[]) =>
  expect(await eventually(() => [openTo(source)].find((open) => ports.every((port) => open.includes(port))))).toEqual(
    ports,
  );

beforeAll(async () => {
  fleet = new BridgedFleet();
  await fleet.serveControlPlane();
  await Promise.all([
    fleet.serveAgent('h1', 'z1'),
    fleet.serveAgent('h2', 'z2'),
    fleet.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1'),
  ]);
  await done(fleet.task('deploy', shop(FROM_WEB)));
  [db, web] = (await instances()).map(({ ips }) => ips[0]!);
});

afterAll(() => fleet.close());

it('admits the named group to its port, and a balancer to its own, and drops the rest', async () => {
  await expectOpen(web, [5432]);
  await expectOpen(FRONT, [7000]);
});

it('lets the guest have the answers to what it asks, and no ping', async () => {
  fleet.atFront(
    'dnsmasq',
    '-k',
    '--conf-file=/dev/null',
    '--pid-file=',
    '--no-resolv',
    `--listen-address=${FRONT}`,
    '--address=/asked/192.0.2.9',
  );
  await eventually(() => fleet.inGuest(db, `nslookup -type=a asked ${FRONT}`).includes('192.0.2.9'));
  expect(fleet.inGuest(db, `ping -c1 -W60 ${web} >/dev/null && echo answered`)).toBe('answered');
  expect(fleet.inGuest(web, `ping -c1 -W2 ${db} >/dev/null || echo lost`)).toBe('lost');
});

slow("survives a flush of the host's firewall, also with a restarted agent and no control plane", async () => {
  const rules = () =>
    within(fleet.hosts.h1!, 'nft', '-s', 'list', 'ruleset')
      .replace(/elements = \{[^}]*\}/g, '')
      .split(/\s+/)
      .sort();
  const before = rules().join(' ');
  await fleet.kill('h1', 'conductor');
  await fleet.serveAgent('h1', 'z1');
  within(fleet.hosts.h1!, 'nft', 'flush', 'ruleset');
  await eventually(() => rules().join(' ') === before);
  await expectOpen(web, [5432]);
  await fleet.serve('conductor', fleet.prefix, 'conductor');
});

slow('holds after a migration, which an idle connection in each direction survives', async () => {
  const pairs = [
    [web, db],
    [db, web],
  ];
  for (const [from, to] of pairs) fleet.inGuest(from, `mkfifo /tmp/in; nc ${to} 5432 <>/tmp/in >/tmp/out 2>&1 &`);
  const echoed = (word: string) =>
    Promise.all(
      pairs.map(
        ([from]) => (
          fleet.inGuest(from, `echo ${word} >/tmp/in`),
          eventually(() => fleet.inGuest(from, 'cat /tmp/out').includes(word))
        ),
      ),
    );
  await echoed('before');
  await fleet.serveAgent('h3', 'z1');
  await done(fleet.task('migrate', 'db/0', '--to', 'h3'));
  await echoed('after');
  await expectOpen(web, [5432]);
  await expectOpen(FRONT, [7000]);
  expect(fleet.wiringOf('h1')).toEqual([]);
});

it('has changed rules in force when their deploy ends, and replaces no VM', async () => {
  const vms = async () => (await instances()).map(({ vm }) => vm);
  const [before, changed] = [await vms(), shop([{ port: '6000-6010', from: ['shop/web', '10.7.0.0/30'] }])];
  expect(await fleet.json('plan', changed)).toMatchObject({ steps: [], reconfigured: ['db/0'] });
  await done(fleet.task('deploy', changed));
  const { host } = (await instances()).find(({ group }) => group === 'db')!;
  expect(within(fleet.hosts[host!]!, 'nft', 'list', 'ruleset')).toMatch('6000-6010');
  await expectOpen(web, [6000]);
  expect(await vms()).toEqual(before);
});

slow('follows a group as it is scaled out and in', async () => {
  await done(fleet.task('deploy', shop(FROM_WEB, 2)));
  const added = (await instances())[2]!.ips[0]!;
  await expectOpen(added, [5432]);
  await done(fleet.task('scale', 'web', '1'));
  await eventually(() => !within(fleet.hosts.h3!, 'nft', 'list', 'ruleset').includes(added));
});
