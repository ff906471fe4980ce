import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { brokenPromises } from '../checker';
import { launchBrowser, signIn } from '../support/browser';
import { Chaos, INSTANCES } from '../support/chaos';
import { Dashboard } from '../support/dashboard';
import { REAL_LAG_MS, storedIn } from '../support/evidence';
import { guestsUnder } from '../support/guest-processes';
import { GuideFleet } from '../support/guide-fleet';
import { SERVER_PATH } from '../support/paths';
import { freePort } from '../support/servers';
import { slow } from '../support/slow';
import { eventually } from '../support/wait';

/* One fleet, as docs/fleet.md installs it: three servers with TLS and credentials, and two hosts. The tests go in order. */

let fleet: GuideFleet;

beforeAll(() => void (fleet = new GuideFleet()));
afterAll(() => fleet.close());

it('the guide goes from empty machines to guests that answer', async () => {
  const said = await fleet.follow();
  expect(said).toMatch(/ok +bus +NATS \S+, over TLS[^]*JetStream keeps 3 copies[^]*MongoDB, with 3 members/);
  expect(said).toMatch(/warn +kvm +guests run under software emulation/);
  const answers = (await fleet.json('instances')).map(({ ips }) => fleet.workstation.run(`curl -sS http://${ips[0]}/`));
  expect((await Promise.all(answers)).sort()).toEqual(['web-0\n', 'web-1\n']);
});

it("each server's api takes the operator's token, and no other", async () => {
  const token = (await fleet.ok('token')).trim();
  const ask = (given: string) =>
    Promise.all(
      fleet.servers.map((server) =>
        server.run(
          `curl -sS --retry 60 --retry-delay 1 --retry-connrefused -H 'Authorization: Bearer ${given}' 127.0.0.1:8080/v1/deployments/first`,
        ),
      ),
    );
  expect(await ask(token)).toEqual(Array(3).fill(expect.stringContaining('"running":2')));
  expect(await ask(token.replace('.', '.x'))).toEqual(Array(3).fill(expect.stringContaining('"status":401')));
});

/** An HAProxy on the loopback, in front of each server's api. It uses the first that is up. */
async function proxyToApis() {
  const port = await freePort();
  const config = [
    'defaults\n mode http\n timeout connect 5s\n timeout client 1h\n timeout server 1h\n option redispatch 1',
    `listen api\n bind 127.0.0.1:${port}`,
    ...fleet.servers.map(
      ({ namespace }, i) => ` server s${i} 127.0.0.1:8080 namespace ${namespace} check inter 200 ${i ? 'backup' : ''}`,
    ),
  ];
  const file = fleet.write(`${config.join('\n')}\n`, 'apis.cfg');
  const child = spawn('haproxy', ['-db', '-f', file], {
    cwd: fleet.folder,
    env: { PATH: SERVER_PATH },
    stdio: 'ignore',
  });
  const api = `http://127.0.0.1:${port}`;
  await eventually(() =>
    fetch(api).then(
      ({ ok }) => ok,
      () => false,
    ),
  );
  return { api, stop: () => child.kill() };
}

slow('the dashboard shows real guests, outlives its api replica, and ends with its token', async () => {
  const rights = async (...command: string[]) => {
    await fleet.workstation.run(`billet ${command.join(' ')} viewer night --fleet fleet`);
    for (const server of fleet.servers) {
      await fleet.workstation.run(`scp fleet/servers/${server.address}/users.conf root@${server.address}:/etc/billet/`);
      server.signal('billet-bus', 'SIGHUP');
    }
  };
  await rights('issue-credentials');
  const token = (await fleet.workstation.run('billet token --credentials night.json')).trim();
  const [{ api, stop }, browser] = await Promise.all([proxyToApis(), launchBrowser()]);
  try {
    await eventually(
      async () => (await fetch(`${api}/v1/session`, { headers: { authorization: `Bearer ${token}` } })).ok,
    );
    const dashboard = new Dashboard(await browser.newPage(), api);
    await signIn(dashboard.page, api, token);
    await dashboard.see('Zone z2');
    await dashboard.open('deployments/first');
    await dashboard.see('2 of 2 healthy');
    expect((await dashboard.rows('Instances')).map((row) => [row[3], row[5]])).toEqual(
      (await fleet.json('instances')).map(({ host, ips }) => [host, ips.join()]),
    );

    await fleet.servers[0].kill('billet@api');
    await fleet.ok('stop', 'web/1');
    await dashboard.see('1 stopped');
    await fleet.ok('start', 'web/1');
    await dashboard.see('2 of 2 healthy');

    await rights('revoke-credentials');
    await dashboard.see('That token is no longer valid.');
    expect(await dashboard.page.getByText('web/0').count()).toBe(0);
  } finally {
    stop();
    await browser.close();
    fleet.servers[0].start('billet@api');
  }
});

it('neither the bus nor the store takes a stranger, and a guest reaches neither', async () => {
  const stranger = (script: string) => fleet.workstation.run(`${script} 2>&1 || true`);
  expect(await stranger('BILLET_NATS_URL=nats://10.6.0.2:4222 billet hosts')).toMatch(/certificate/);
  const trusting = `NODE_EXTRA_CA_CERTS=${join(fleet.servers[0].root, 'etc/billet/ca.pem')}`;
  expect(await stranger(`${trusting} BILLET_NATS_URL=tls://10.6.0.2:4222 billet hosts`)).toMatch(
    'does not take these credentials',
  );
  expect(await stranger(`${trusting} billet backup x --store 'mongodb://10.6.0.2/billet?tls=true'`)).toMatch(
    'requires authentication',
  );

  // The workstation now routes between the two networks, as a careless one might.
  await fleet.workstation.run('sysctl -qw net.ipv4.ip_forward=1');
  await fleet.servers[0].run('ip route add 10.7.0.0/24 via 10.6.0.1');
  fleet.servers[0].spawn('other', ['socat', 'TCP-LISTEN:80,fork', 'SYSTEM:echo open']);
  const { child, output, ended } = fleet.start('console', 'web/0');
  await eventually(() => (child.stdin.write('\n'), output.stdout.includes('# ')));
  child.stdin.write(
    'for p in 80 4222 6222 27017; do nc -w 2 10.6.0.2 $p </dev/null >/dev/null 2>&1; echo "port $p:$?"; done\n',
  );
  await eventually(() => /port 27017:\d/.test(output.stdout));
  child.stdin.end('\x1d');
  await ended;
  expect(output.stdout.match(/port \d+:\d/g)).toEqual(['port 80:0', 'port 4222:1', 'port 6222:1', 'port 27017:1']);
});

slow('restarting the agents, as an upgrade does, replaces no VM', async () => {
  const guests = guestsUnder(fleet.folder);
  const ready = () => fleet.hosts.flatMap((host) => host.log('billet-agent').filter(({ msg }) => msg === 'ready'));
  for (const host of fleet.hosts) await host.kill('billet-agent', 'SIGTERM').then(() => host.start('billet-agent'));
  await eventually(() => ready().length === 4);
  expect([guests.size, guestsUnder(fleet.folder)]).toEqual([2, guests]);

  const { id } = await fleet.json<{ id: string }>('-n', '-d', 'first', 'delete-deployment');
  expect(guestsUnder(fleet.folder).size).toBe(0);
  expect(fleet.hosts[0].log('billet-agent')).toContainEqual(
    expect.objectContaining({ task: id, deployment: 'first', msg: expect.stringMatching(/^stop vm-/) }),
  );
  await Promise.all(fleet.hosts.map((host) => host.kill('billet-agent')));
});

slow("a rollout goes on through the loss of each service, the primary, the leader and the bus's data", async () => {
  const chaos = new Chaos(fleet);
  await chaos.begin();
  for (const name of Object.keys(chaos.faults)) await chaos.suffer(name);
  expect(chaos.starts('shop').length).toBeLessThan(2 * INSTANCES);
  const scaledTo = await chaos.finish();
  expect([chaos.starts('shop').length, chaos.starts('blog').length]).toEqual([2 * INSTANCES, scaledTo]);

  // The test cannot reach the store itself, so the checker reads a backup of it.
  await fleet.ok('backup', 'chaos.billet', '--credentials', fleet.serviceCredentials);
  const key = join(fleet.workstation.root, 'encryption.key');
  await fleet.ok('-n', 'restore', 'chaos.billet', '--store', 'copy.db', '--store-key', key);
  const [instances, hosts, disks, backends] = await Promise.all(
    ['instances', 'hosts', 'disks', 'endpoints'].map((list) => fleet.json(list)),
  );
  const live = { instances, hosts, disks, backends };
  const seen = { live, journal: chaos.journal(), now: Date.now(), lagMs: REAL_LAG_MS };
  expect(brokenPromises(chaos.logbook.evidence(await storedIn(join(fleet.folder, 'copy.db'), key), seen))).toEqual([]);

  const { store } = JSON.parse(readFileSync(fleet.serviceCredentials, 'utf8'));
  const logs = JSON.stringify(
    fleet.servers.flatMap((one) => ['conductor', 'scheduler'].map((name) => one.log(`billet@${name}`))),
  );
  expect(logs).not.toMatch(/billet:(\w+)@/.exec(store)![1]);
});
