import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Finding, InstanceView } from '@billet/contracts';
import { Billet } from '../support/billet';
import { manifestOf } from '../support/fixtures';
import { servedGroup } from '../support/served';
import { SHELL, tinyGuest } from '../support/tiny-guest';
import { eventually } from '../support/wait';
import { LabMachine, PATIENCE_MS } from './lab-machine';

/*
 * The Debian package on a real host: systemd, KVM, reboots and power cuts. Each test needs only the set-up, so any can
 * run alone. Commands run outside the machine, as from a workstation, where they are much faster.
 */

const HAPROXY = `global
  stats socket /run/haproxy/admin.sock mode 660 level admin user haproxy group haproxy
  maxconn 100
listen shop
  bind 127.0.0.1:80
  mode http
  retries 0
  timeout client 5m
  timeout connect 5m
  timeout server 5m
`;

const lab = new LabMachine();
const billet = new Billet();
billet.prefix = lab.prefix;

const part = (name: string, test: () => Promise<unknown>) => it(name, test, 3 * PATIENCE_MS);
const patiently = <T>(look: () => Promise<T>) => eventually(look, PATIENCE_MS);
const instances = () => billet.json<InstanceView[]>('-d', 'shop', 'instances');
const inGuest = ({ ips }: InstanceView, script: string) =>
  lab.run(`curl -sS --http0.9 -m 120 --data-binary @- http://${ips[0]}:8080/cgi-bin/run`, script);
const qemuPids = () => lab.run('pgrep qemu-system | sort');

function deploy(version: string) {
  const group = servedGroup(version, {
    instances: 2,
    persistent_disk: 64,
    vm_type: 'tiny',
    health_check: { http: { port: 8080 }, interval: '5s', timeout: '60s' },
    update: { canary_watch_time: '0-900000', update_watch_time: '0-900000' },
    stop_timeout: '5m',
  });
  const wanted = manifestOf([{ ...group, user_data: `${Reflect.get(group, 'user_data')}\n${SHELL}` }], {
    stemcells: [{ alias: 'default', os: 'tiny', version: '1' }],
  } as object);
  return billet.ok('-n', 'deploy', billet.write(wanted));
}

const fetchCredentials = async (path: string) => join(billet.folder, billet.write(await lab.run(`cat ${path}`)));

async function followGuide() {
  // Under emulation, the figures that MongoDB gathers on itself each second take half a processor.
  await lab.run(`rm /usr/local/bin/mongod
    printf '#!/bin/sh\\nexec /opt/mongodb/bin/mongod --setParameter diagnosticDataCollectionEnabled=false "$@"' >/usr/local/bin/mongod
    chmod +x /usr/local/bin/mongod`);
  await lab.copy('billet.deb', 'billet.deb');
  await lab.copy(tinyGuest(), `.cache/billet/${basename(tinyGuest())}`);
  const guide = readFileSync('docs/fleet.md', 'utf8');
  const [install] = /^apt install .*billet\.deb$/m.exec(guide)!;
  await lab.run(install.replace('apt install', 'apt-get install -y'));
  const blocks = Array.from(guide.matchAll(/```sh\n# as root, on the one machine\n([^]*?)```/g), ([, block]) => block);
  await lab.run(blocks.join(''));
}

async function addBalancer() {
  await lab.run(
    `cat >/etc/haproxy/haproxy.cfg
    billet issue-credentials balancer lab --fleet fleet
    install -m 600 lab.json /etc/billet/balancer.json
    cp fleet/servers/lab/users.conf /etc/billet/ && systemctl reload billet-bus
    systemctl enable --now haproxy billet-balancer`,
    HAPROXY,
  );
}

/** Writes a mark to each guest's root disk and persistent disk, causes the fault, and expects the same VMs and marks. */
async function survives(fault: () => Promise<unknown>, flush = 'sync') {
  const before = await instances();
  const mark = String(Date.now());
  // The tiny guest has no file system on its root disk, so that mark goes into a free block.
  const write = `echo ${mark} | dd of=/dev/vda bs=1M seek=100 conv=fsync; echo ${mark} >/var/vcap/store/mark; ${flush}`;
  for (const one of before) await inGuest(one, write);
  await fault();
  const read = `dd if=/dev/vda bs=1M skip=100 count=1 2>/dev/null | head -n1; cat /var/vcap/store/mark`;
  for (const one of before) expect(await patiently(() => inGuest(one, read))).toBe(`${mark}\n${mark}`);
  await patiently(async () => (await instances()).every(({ state }) => state === 'running'));
  expect((await instances()).map(({ vm }) => vm)).toEqual(before.map(({ vm }) => vm));
}

beforeAll(async () => {
  await lab.powerOn();
  // The emulator can hang or reset when both of its processors run guests.
  await lab.run('systemctl set-property machine.slice AllowedCPUs=1');
  if ((await lab.run('ls')) === '') await followGuide();
  billet.env.BILLET_CREDENTIALS = await fetchCredentials('fleet/operator.json');
  // A machine that was kept from an earlier run has been through this.
  if (!(await lab.run('ls')).includes('lab.json')) {
    expect(await billet.json('-d', 'first', 'instances')).toMatchObject(Array(2).fill({ state: 'running' }));
    await billet.ok('-n', '-d', 'first', 'delete-deployment');
    await addBalancer();
  }
  await patiently(() => billet.ok('doctor'));
  await patiently(() => deploy('1'));
}, 3 * PATIENCE_MS);

afterAll(async () => {
  await lab.close();
  billet.removeFolder();
});

part('install: each guest runs under KVM, as its own user, in its own scope, and doctor is content', async () => {
  const said = await lab.run(`for pid in $(pgrep qemu-system); do
    tr '\\0' ' ' </proc/$pid/cmdline; grep -E '^(Uid|CapEff|Seccomp):' /proc/$pid/status; cat /proc/$pid/cgroup
    cat /sys/fs/cgroup$(cut -d: -f3 /proc/$pid/cgroup)/{memory,cpu}.max
  done`);
  const guest =
    /-accel kvm .*vhost=on.*Uid:\t(\d{10}).*\nCapEff:\t0+\nSeccomp:\t2\n0::\/machine.slice\/billet-vm-.*scope\n\d+\n200000 100000/g;
  expect(new Set(Array.from(said.matchAll(guest), ([, uid]) => uid)).size).toBe(2);
  const findings = await billet.json<Finding[]>('doctor');
  expect(findings.filter(({ check }) => check === 'kvm').map(({ level }) => level)).toEqual(['ok', 'ok']);
});

part('rollout: no request fails', async () => {
  await lab.copy('test/support/load.mjs', 'load.mjs');
  await patiently(async () => (await lab.run('curl -fs http://127.0.0.1/')) === '1');
  const load = lab.start('/usr/lib/billet/node/bin/node load.mjs http://127.0.0.1/');
  await deploy('2').finally(() => load.input.end());
  expect(JSON.parse(await load.ended)).toEqual(['1', '2']);
});

part('upgrade: neither a restart of the agent nor a newer package touches a guest', async () => {
  const unpacked = join(billet.folder, 'newer');
  execFileSync('dpkg-deb', ['--raw-extract', 'billet.deb', unpacked]);
  const control = join(unpacked, 'DEBIAN/control');
  writeFileSync(control, readFileSync(control, 'utf8').replace(/^Version: .*/m, `$&+${Date.now()}`));
  execFileSync('dpkg-deb', ['-Znone', '--build', unpacked, `${unpacked}.deb`]);
  await lab.copy(`${unpacked}.deb`, 'newer.deb');
  const pids = await qemuPids();
  const agentPid = () => lab.run('systemctl show --value -p MainPID billet-agent');
  await survives(async () => {
    await lab.run('systemctl restart billet-agent');
    await patiently(() => billet.ok('doctor'));
    const agent = await agentPid();
    await lab.run('apt-get install -y ./newer.deb');
    await patiently(() => billet.ok('doctor'));
    expect(await agentPid()).not.toBe(agent);
  });
  expect(await qemuPids()).toBe(pids);
});

part('revoke: a credential stops working with a reload of the bus', async () => {
  const reload = 'cp fleet/servers/lab/users.conf /etc/billet/ && systemctl reload billet-bus';
  const name = `viewer-${Date.now()}`;
  await survives(async () => {
    await lab.run(`billet issue-credentials viewer ${name} --fleet fleet && ${reload}`);
    const file = await fetchCredentials(`${name}.json`);
    await patiently(() => billet.ok('--credentials', file, 'hosts'));
    await lab.run(`billet revoke-credentials viewer ${name} --fleet fleet && ${reload}`);
    await patiently(async () => (await billet.run('--credentials', file, 'hosts')).stderr.includes('does not take'));
  });
});

part('memory: a guest that outgrows its limit is killed alone, and started again', async () => {
  const [victim] = (await instances()) as [InstanceView];
  const pids = (await qemuPids()).split('\n');
  await survives(async () => {
    await lab.run(`echo 8M >$(echo /sys/fs/cgroup/machine.slice/billet-${victim.vm}-*.scope)/memory.max`);
    await patiently(async () => (await qemuPids()) !== pids.join('\n'));
  });
  expect((await qemuPids()).split('\n').filter((pid) => pids.includes(pid))).toHaveLength(1);
});

part('reboot: guests are shut down first, and come back with the host', async () => {
  const shutdowns = () => lab.run("cat /var/lib/billet/vms/*/console.log | grep -c 'guest: shutting down' || :");
  const before = Number(await shutdowns());
  await survives(() => lab.reboot(), ':');
  expect(Number(await shutdowns())).toBe(before + 2);
});

part('power cut: the same VMs come back, with what they had flushed', () =>
  survives(() => lab.cutPower().then(() => lab.powerOn())),
);

part('migrate: a guest under KVM moves to a second agent and back, in the same boot and with its data', async () => {
  const migration = 'migration: { address: 127.0.0.1 }';
  await lab.run(`set -e
    grep -q migration /etc/billet/agent.yml || sed -i 's/ }$/, ${migration} }/' /etc/billet/agent.yml
    [ -f h2.json ] || billet issue-credentials host h2 --fleet fleet
    cp fleet/servers/lab/users.conf /etc/billet/ && systemctl reload billet-bus
    sed 's/h1/h2/; s|/var/lib/billet|&-h2|; s|host.json|'"$PWD"'/h2.json|' /etc/billet/agent.yml >h2.yml
    systemctl restart billet-agent
    systemd-run --collect --unit=second-agent -p Restart=always -p KillMode=process billet serve compute-agent --config "$PWD/h2.yml"`);
  const there = ['-n', '-d', 'shop', 'migrate', 'web/0', '--to', 'h2'];
  await patiently(() => billet.ok(...there, '--dry-run'));
  const [guest] = (await instances()) as [InstanceView];
  const bootId = () => inGuest(guest, 'cat /proc/sys/kernel/random/boot_id');
  const boot = await bootId();
  await survives(async () => {
    await billet.ok(...there);
    expect(await lab.run('ls /sys/fs/cgroup/machine.slice')).toContain(`billet-${guest.vm}-migration-`);
    await billet.ok('-n', '-d', 'shop', 'migrate', 'web/0', '--to', 'h1');
  }, 'sync; echo 3 >/proc/sys/vm/drop_caches');
  expect(await bootId()).toBe(boot);
  await lab.run('systemctl stop second-agent');
  await patiently(() => billet.ok('-n', 'forget-host', 'h2'));
});
