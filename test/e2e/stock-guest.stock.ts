import { resolve } from 'node:path';
import type { InstanceView } from '@billet/contracts';
import { done } from '../cases/case';
import { BridgedFleet } from '../support/bridged-fleet';
import { within } from '../support/namespaces';
import { LEDGER_FILE, LedgerWriter, lostFrom } from '../support/ledger';
import { stockGuest } from '../support/stock-guest';
import { eventually } from '../support/wait';

/* `npm run test:stock-guest`: the examples, on Debian guests with GRUB, real cloud-init and sshd. The web tier boots
 * by BIOS and has systemd-resolved. The worker boots by UEFI and has NetworkManager. */

const SLOW_MS = 3_600_000;

let fleet: BridgedFleet;

const example = (name: string) => resolve('examples/stock', name);
const only = (more: object = {}) =>
  fleet.write(
    Object.entries({ instances: 1, ...more }).map(([key, value]) => ({
      type: 'replace',
      path: `/instance_groups/0/${key}?`,
      value,
    })),
  );
const worker = (queue: string, disk = 256) =>
  fleet.task(
    'deploy',
    example('workers.yml'),
    '-v',
    `queue=${queue}`,
    '-o',
    only({ persistent_disk: disk, azs: ['z2'] }),
    '-o',
    fleet.write([{ type: 'replace', path: '/stemcells/0/os', value: 'debian-uefi' }]),
  );
const shell = async (command: string) => (await fleet.ok('-d', 'jobs', 'ssh', 'worker/0', '--', command)).trim();
const inWeb = async (command: string) => (await fleet.ok('-d', 'web', 'ssh', 'front/0', '--', command)).trim();
const first = async (deployment: string) => (await fleet.json<InstanceView[]>('-d', deployment, 'instances'))[0]!;

beforeAll(async () => {
  const [bios, uefi] = [stockGuest('bios'), stockGuest('uefi')];
  fleet = new BridgedFleet();
  await fleet.serveControlPlane();
  await done(fleet.task('update-cloud-config', example('cloud-config.yml')));
  await Promise.all([
    fleet.serveAgent('h1', 'z1'),
    fleet.serveAgent('h2', 'z2'),
    fleet.serveAgent('h3', 'z2'),
    fleet.ok('upload-image', bios, '--os', 'debian', '--version', '12'),
    fleet.ok('upload-image', uefi, '--os', 'debian-uefi', '--version', '12'),
  ]);
  await Promise.all([
    done(worker('mail')),
    done(fleet.task('deploy', example('web.yml'), '-v', 'greeting=Hello', '-o', only())),
  ]);
}, SLOW_MS);

afterAll(() => fleet.close());

it('takes its host name, address and gateway, grows its root disk, mounts its persistent disk, and runs its user data', async () => {
  const { ips } = await first('jobs');
  expect(
    await shell('hostname; ip -4 -br address show eth0; ip route show default; nmcli -g IP4.DNS device show eth0'),
  ).toMatch(new RegExp(`^worker-0\neth0 +UP +${ips[0]}/24 *\ndefault via 10.7.0.1 .*\n10.7.0.1$`));
  expect(Number(await shell('df -m --output=size / | tail -1'))).toBeGreaterThan(3500);
  expect(await shell('findmnt -no FSTYPE /var/vcap/store; systemctl is-active worker')).toBe('ext4\nactive');
});

it('serves on its network, and is reached by name from another deployment on another host', async () => {
  expect(
    within(fleet.centre.front, 'curl', '-sS', '--noproxy', '*', `http://${(await first('web')).ips[0]}:8080/`),
  ).toBe('Hello from front-0\n');
  expect(await shell('curl -sS front.web.billet:8080 0.front.web.billet:8080')).toBe(
    'Hello from front-0\nHello from front-0',
  );
  expect(await inWeb('getent hosts 0.worker.jobs.billet')).toMatch(`${(await first('jobs')).ips[0]} `);
});

it('boots by the firmware that its image needs', async () => {
  const ask = '[ -d /sys/firmware/efi ] && echo uefi || echo bios';
  expect([await inWeb(ask), await shell(ask)]).toEqual(['bios', 'uefi']);
});

it("answers billet ssh with the command's input, output and status, and with sudo", async () => {
  const { child, ended } = fleet.start(
    '-d',
    'jobs',
    'ssh',
    'worker/0',
    '--',
    'sudo id -un; wc -c; head -c 3000000 /dev/zero; exit 7',
  );
  child.stdin.end('x'.repeat(2_000_000));
  const { status, stdout } = await ended;
  expect([status, stdout.length, stdout.slice(0, 13)]).toEqual([7, 3_000_013, 'root\n2000000\n']);
});

it(
  'migrates with its open connection, its writes, its names and billet ssh, and has its disk grown while it runs',
  async () => {
    const before = await first('jobs');
    const boot = await shell('cat /proc/sys/kernel/random/boot_id');
    const ledger = `import os, socket
lines = socket.create_server(('', 9000)).accept()[0].makefile('rwb', 0)
file = open('${LEDGER_FILE}', 'ab', 0)
for line in lines: file.write(line); os.fsync(file); lines.write(line)`;
    await shell(`echo ${btoa(ledger)} | base64 -d >/tmp/ledger.py; sudo systemd-run python3 /tmp/ledger.py`);
    await eventually(async () => (await shell('ss -Hltn')).includes(':9000'));
    const writer = new LedgerWriter(fleet, before.ips[0]);
    await writer.goesOn();

    await done(fleet.task('drain', before.host!));
    await done(fleet.task('uncordon', before.host!));
    await done(worker('mail', 1024));

    const { acknowledged, broken } = await writer.goesOn();
    writer.close();
    const written = await shell(`echo 3 | sudo tee /proc/sys/vm/drop_caches >/dev/null; cat ${LEDGER_FILE}`);
    expect([broken, lostFrom(written, acknowledged), await shell('cat /proc/sys/kernel/random/boot_id')]).toEqual([
      false,
      [],
      boot,
    ]);
    expect((await first('jobs')).host).not.toBe(before.host);
    expect(await shell('getent hosts 0.front.web.billet')).toContain((await first('web')).ips[0]);
    await eventually(async () => Number(await shell('df -m --output=size /var/vcap/store | tail -n1')) > 900);
  },
  SLOW_MS,
);

it(
  'is the same VM after it reboots itself, with its disk mounted before cloud-init runs',
  async () => {
    await done(fleet.task('-d', 'web', 'delete-deployment'));
    const { vm } = await first('jobs');
    await shell('echo kept | sudo tee /root/mark && sudo systemd-run --on-active=1 systemctl reboot');
    await eventually(async () => (await first('jobs')).detail?.includes('shutting down'));
    await eventually(async () => (await first('jobs')).state === 'running', SLOW_MS);
    const mounted = 'systemctl show --value -p SourcePath var-vcap-store.mount';
    expect([(await first('jobs')).vm, await shell(`sudo cat /root/mark; ${mounted}`)]).toEqual([
      vm,
      'kept\n/etc/fstab',
    ]);
  },
  SLOW_MS,
);

it(
  'has its data after a replacement',
  async () => {
    await shell('echo kept | sudo tee /var/vcap/store/data /root/data');
    const before = await first('jobs');
    await done(worker('post', 1024));
    expect((await first('jobs')).vm).not.toBe(before.vm);
    expect(await shell('sudo cat /var/vcap/store/data /root/data 2>&1 || :')).toMatch(/^kept\n.*No such file/m);
  },
  SLOW_MS,
);
