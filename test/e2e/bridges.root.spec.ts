import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import type { InstanceView } from '@billet/contracts';
import { done, refused } from '../cases/case';
import { BridgedFleet } from '../support/bridged-fleet';
import { manifestOf } from '../support/fixtures';
import { guestsUnder } from '../support/guest-processes';
import { within } from '../support/namespaces';
import { servedGroup } from '../support/served';
import { SHELL, tinyGuest } from '../support/tiny-guest';
import { eventually } from '../support/wait';
import { slow } from '../support/slow';

/* Tiny guests on a bridged network, over hosts that have no address on it. Each test goes on from the last. */

let fleet: BridgedFleet;

const web = (version: string) => {
  const group = servedGroup(version, {
    instances: 2,
    azs: ['z1', 'z2'],
    networks: [{ name: 'default' }, { name: 'storage' }],
    health_check: { http: { port: 8080, path: '/index.html' }, interval: '1s', timeout: '60s', unhealthy_threshold: 1 },
    heal: false,
  });
  const more = `\n${SHELL}\nwget -qO- "$(cat /run/billet/signal-url)/success"`;
  const user_data = Reflect.get(group, 'user_data') + more;
  return fleet.write(manifestOf([{ ...group, user_data }], { update: { wait_for_signal: '4m' } }));
};
const instances = () => fleet.json<InstanceView[]>('instances');
const inGuest = (ip: string, script: string) => fleet.inGuest(ip, script);
const lookUp = (ip: string, name: string) =>
  inGuest(ip, `nslookup -type=a ${name} $(awk '{print $2; exit}' /etc/resolv.conf)`)
    .match(/10\.7\.\d+\.\d+/g)
    ?.sort() ?? [];
const leftovers = (host: string) => fleet.wiringOf(host);

beforeAll(async () => {
  fleet = new BridgedFleet();
  await fleet.serveControlPlane();
  const config = [
    'global',
    'stats socket unix@admin.sock level admin',
    'maxconn 100',
    'listen shop',
    'bind 127.0.0.1:80',
    'mode http',
    'retries 0',
    '',
  ];
  fleet.atFront('haproxy', '-db', '-f', fleet.write(config.join('\n'), 'haproxy.cfg'));
  await Promise.all([
    fleet.serve('balancer', fleet.prefix, 'balancer', '--name', 'lb1', '--haproxy', './admin.sock'),
    fleet.serveAgent('h1', 'z1'),
    fleet.serveAgent('h2', 'z2'),
    // These have the most room, so they are tried first.
    fleet.serveAgent('no-bridge', 'z1', { bridge: false, ram: 4096 }),
    fleet.serveAgent('no-right', 'z1', {
      ram: 2048,
      wrapper: ['setpriv', '--bounding-set=-net_admin', '--inh-caps=-net_admin'],
    }),
    fleet.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1'),
  ]);
});

afterAll(() => fleet.close());

it('a host with no bridge, or no right to make taps, says so, and the VM goes elsewhere', async () => {
  const log = await fleet.ok('-n', 'deploy', web('1'));
  expect(log).toMatch(/no-bridge failed to create \S+: it has no bridge br0/);
  expect(log).toMatch(/no-right failed to create \S+: its agent may not make tap devices/);
  expect((await instances()).map(({ host, state, ips }) => [host, state, ips.length])).toEqual([
    ['h1', 'running', 2],
    ['h2', 'running', 2],
  ]);
  await fleet.ok('cordon', 'no-bridge', 'no-right');
  await fleet.kill('no-bridge', 'no-right');
});

it('guests reach each other by name across hosts, and on a second network', async () => {
  const [a, b] = (await instances()).map(({ ips }) => ips) as [string[], string[]];
  await eventually(() => lookUp(a[0]!, 'web.shop.billet').length === 2);
  const script = 'wget -qO- http://1.web.shop.billet:8080/meta-data | grep local-hostname';
  expect(inGuest(a[0]!, `${script}; ${script.replace('1.web.shop.billet', b[1]!)}; ip route | grep default`)).toMatch(
    /^(local-hostname: "web-1"\n){2}default via 10.7.0.1/,
  );
  expect([lookUp(b[0]!, '0.web.shop.billet'), lookUp(b[0]!, '2.web.shop.billet')]).toEqual([[a[0]], []]);
});

it('a bridge keeps its MTU when a guest joins it, and the guest gets it', async () => {
  const [ip] = (await instances())[0]!.ips as [string];
  const mtus = [within(fleet.hosts.h1!, 'cat', '/sys/class/net/br0/mtu'), inGuest(ip, 'cat /sys/class/net/eth0/mtu')];
  expect(mtus.map(Number)).toEqual([9000, 9000]);
});

it("a guest cannot send from another's address, nor reach its host over the link to the resolver", async () => {
  const [ip] = (await instances())[0]!.ips as [string];
  const count = (what: string) =>
    Number(/packets (\d+)/.exec(within(fleet.centre.front, 'nft', 'list', 'counter', 'inet', 'seen', what))![1]);
  within(
    fleet.centre.front,
    'nft',
    `add table inet seen { counter own {}; counter spoofed {}; chain in { type filter hook prerouting priority -300; ip saddr 10.7.0.99 counter name spoofed; ip saddr ${ip} ip protocol icmp counter name own; }; }`,
  );
  const said = inGuest(
    ip,
    [
      'ip addr add 10.7.0.99/24 dev eth0',
      'ping -c1 -W1 -I 10.7.0.99 10.7.0.1 >/dev/null || echo spoofed ping lost',
      'arping -c1 -w1 -I eth0 -s 10.7.0.99 10.7.0.1 >/dev/null || echo spoofed arp lost',
      'ip addr del 10.7.0.99/24 dev eth0',
      "ping -c1 -W1 $(awk '{print $2; exit}' /etc/resolv.conf) >/dev/null || echo host out of reach",
      'ping -c1 -W60 10.7.0.1 >/dev/null && echo own ping answered',
    ].join('\n'),
  );
  expect([said.split('\n'), count('spoofed'), count('own')]).toEqual([
    ['spoofed ping lost', 'spoofed arp lost', 'host out of reach', 'own ping answered'],
    0,
    1,
  ]);
});

slow(
  "a group's name follows its members' health, and is still answered with the agent and the control plane down",
  async () => {
    const [a, b] = (await instances()).map(({ ips }) => ips[0]) as [string, string];
    inGuest(b, 'mv /www/index.html /tmp');
    await eventually(() => lookUp(a, 'web.shop.billet').join() === a);
    await fleet.kill('h1', 'conductor');
    expect([lookUp(a, 'web.shop.billet'), lookUp(a, '1.web.shop.billet')]).toEqual([[a], [b]]);
    await Promise.all([fleet.serveAgent('h1', 'z1'), fleet.serve('conductor', fleet.prefix, 'conductor')]);
    inGuest(b, 'mv /tmp/index.html /www');
    await eventually(() => lookUp(a, 'web.shop.billet').length === 2);
    // That would have taken a guest out of HAProxy while its agent restarted.
    expect(await fleet.ok('events')).not.toMatch('VmForwarded');
  },
);

slow('a rolling update over bridges loses no request', async () => {
  const load = fleet.atFront(
    process.execPath,
    resolve('test/support/load.mjs'),
    ...['', 'cgi-bin/slow?1', 'cgi-bin/slow?2'].map((path) => `http://127.0.0.1/${path}`),
  );
  const answers = json(load.stdout);
  await done(fleet.task('deploy', web('2')).finally(() => load.stdin.end()));
  expect(await answers).toEqual(['1', '2', 'slow 1', 'slow 2']);
});

it('a console on a remote host takes typing, ssh says what a guest with no sshd lacks, and each use is an event', async () => {
  const { child, output, ended } = fleet.start('console', 'web/1');
  await eventually(() => (child.stdin.write('\n'), output.stdout.includes('# ')));
  child.stdin.write('echo $((6 * 7)) on $(hostname)\n');
  await eventually(() => output.stdout.includes('42 on web-1'));
  child.stdin.write('\x1d');
  expect((await ended).status).toBe(0);
  expect(await fleet.ok('logs', 'web/1')).toMatch('42 on web-1');
  expect(await fleet.run('ssh', 'web/0', '--', 'echo', 'hunter2')).toMatchObject({
    status: 255,
    stderr: expect.stringMatching('with sshd and cloud-init'),
  });
  const events = await fleet.ok('events');
  expect(events).toMatch(/web\/1: \S+ opens the console of[^]*web\/0: \S+ opens a shell on/);
  expect(events).not.toMatch('hunter2');
});

it('taps, rules and the resolver go with their guests, also after a crash that no agent saw, and the cache with its image', async () => {
  const [a, b] = await instances();
  expect(leftovers('h1')).toHaveLength(7);
  await fleet.kill('h1');
  for (const { vm } of [a!, b!]) process.kill(guestsUnder(fleet.folder).get(vm!)!, 'SIGKILL');
  await fleet.serveAgent('h1', 'z1');
  await eventually(() => leftovers('h1').length + leftovers('h2').length === 0);

  await refused(fleet.task('delete-image', 'app/1'), 'shop, for its VMs');
  await done(fleet.task('-d', 'shop', 'delete-deployment'));
  expect(readdirSync(join(fleet.folder, 'h1/images'))).toHaveLength(1);
  await done(fleet.task('delete-image', 'app/1'));
  await eventually(() => ['h1', 'h2'].every((host) => readdirSync(join(fleet.folder, host, 'images')).length === 0));
});
