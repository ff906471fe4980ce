import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import type { InstanceView, UsageView } from '@billet/contracts';
import { done } from '../cases/case';
import { BridgedFleet } from '../support/bridged-fleet';
import { manifestOf } from '../support/fixtures';
import { guestsUnder } from '../support/guest-processes';
import { serving, SHELL, tinyGroup, tinyGuest } from '../support/tiny-guest';
import { eventually } from '../support/wait';
import { slow } from '../support/slow';

let fleet: BridgedFleet;
let ip: string;

const reading = (holds: (one: UsageView) => boolean) =>
  eventually(async () => (await fleet.json<UsageView[]>('usage')).find(holds));

beforeAll(async () => {
  fleet = new BridgedFleet();
  await fleet.serveControlPlane();
  await Promise.all([
    fleet.serveAgent('h1', 'z1'),
    fleet.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1'),
  ]);
  const web = tinyGroup({
    user_data: serving(SHELL),
    persistent_disk: 100,
    heal: false,
    vm_resources: { cpu: 2, ram: 256, ephemeral_disk_size: 200 },
    vm_type: undefined,
  });
  await done(fleet.task('deploy', fleet.write(manifestOf([web]))));
  ip = (await fleet.json<InstanceView[]>('instances'))[0]!.ips[0]!;
});

afterAll(() => fleet.close());

it("measures a real guest's memory to within a tenth, and its disk and its network", async () => {
  const before = await reading((one) => one.ram_percent !== null);
  const total = Number(fleet.inGuest(ip, "awk '/MemTotal/ {print $2}' /proc/meminfo"));
  const share = 40;
  fleet.inGuest(
    ip,
    `mkdir /held; mount -t tmpfs -o size=90% none /held; dd if=/dev/zero of=/held/it bs=64k count=${Math.round((total * share) / 6400)}`,
  );
  await reading((one) => Math.abs(one.ram_percent! - before.ram_percent! - share) < share / 10);

  fleet.inGuest(ip, 'dd if=/dev/urandom of=/var/vcap/store/data bs=1M count=20; sync');
  await reading((one) => Math.abs(one.disk_used! - before.disk_used! - 20) <= 2);
  // The guest sends far more than it receives, and writes far more than it reads.
  fleet.inGuest(
    ip,
    "setsid sh -c 'while :; do dd if=/dev/zero of=/var/vcap/store/more bs=1M count=1 conv=fsync; ping -q -c 20 -i 0.01 -W 1 -s 1400 10.7.0.255; done' >/dev/null 2>&1 & echo $! >/tmp/busy",
  );
  await reading(
    (one) =>
      one.written_bytes_per_second! > 50_000 + one.read_bytes_per_second! &&
      one.sent_bytes_per_second! > 1000 + 2 * one.received_bytes_per_second!,
  );
  fleet.inGuest(ip, 'kill $(cat /tmp/busy)');
});

slow('measures one busy vCPU of two as half, to within a tenth', async () => {
  await reading((one) => one.cpu_percent < 10);
  // The guest has to get the time that it asks for, whatever else this machine runs. A user namespace may not raise it.
  for (const pid of guestsUnder(fleet.folder).values())
    for (const thread of readdirSync(`/proc/${pid}/task`)) spawnSync('chrt', ['--rr', '--pid', '1', thread]);
  fleet.inGuest(ip, 'setsid yes >/dev/null 2>&1 &');
  await reading((one) => Math.abs(one.cpu_percent - 50) <= 5);
});
