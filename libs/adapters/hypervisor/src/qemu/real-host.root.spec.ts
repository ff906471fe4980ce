import { spawnSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { bug } from '@billet/contracts';
import type { VmPlan, VmState } from '@billet/host';
import { guestsUnder } from '@billet/testing/guest-processes';
import { slow } from '@billet/testing/slow';
import { SmallDisk } from '@billet/testing/small-disk';
import { fromGuest } from '@billet/testing/tiny-guest';
import { chunkOf, planOf } from '@billet/testing/vm-plans';
import { eventually } from '@billet/testing/wait';
import { readRecord } from './guests/guest-record';
import { featuresOf } from './host/features';
import { QemuHypervisor } from './qemu-hypervisor';

/* What a real host does to one guest. Each test leaves it running for the next. */

const disk = new SmallDisk(600);
const data = join(disk.folder, 'data');
const vmFolder = join(data, 'vms/vm-a');
const SHELL = `mkdir /www/cgi-bin
printf '#!/bin/sh\\necho\\nhttpd -d "$QUERY_STRING" | sh 2>&1\\n' >/www/cgi-bin/run; chmod +x /www/cgi-bin/run`;
const plan: VmPlan = planOf(
  'vm-a',
  SHELL,
  { watchdog: true },
  { disk: { id: 'disk-a', size: 64, fresh: true, copyOf: null } },
);

const hypervisor = new QemuHypervisor(
  {
    ...{ name: 'h1', az: 'z1', capacity: { cpu: 1, ram: 1, disk: 1 }, networks: null, forwardAddress: '127.0.0.1' },
    ...{ dataFolder: data, accelerator: 'tcg', cpuModel: 'Westmere' },
  },
  {
    chunk: async (_, hash, index) => chunkOf(hash, index),
    offerImage: () => undefined,
    disksOf: () => bug('there is one host'),
    backups: () => bug('there is no backup store'),
  },
);
let changes: VmState[] = [];

const state = () => hypervisor.inventory()[0]!;
const pid = () => guestsUnder(disk.folder).get('vm-a')!;
const inGuest = async (script: string) =>
  (await fromGuest(state(), `/cgi-bin/run?${encodeURIComponent(script)}`)).trim();
const upAfter = (boots: number) => eventually(() => state().boots > boots && state().guest === 'up');

/** Expects the step to lead to one more boot, in which the guest is not up at first, and has its root disk. */
async function bootsAgain(step: () => Promise<unknown>) {
  const { boots } = state();
  await inGuest(`echo boot ${boots} | dd of=/dev/vda bs=1M seek=50 conv=fsync`);
  changes = [];
  await step();
  await upAfter(boots);
  expect([state().boots, changes.some(({ guest }) => guest === 'down')]).toEqual([boots + 1, false]);
  expect(await inGuest('dd if=/dev/vda bs=1M skip=50 count=1 2>/dev/null | head -n1')).toBe(`boot ${boots}`);
}

beforeAll(async () => {
  await hypervisor.adopt((changed) => changes.push(changed));
  await hypervisor.create(plan);
  await hypervisor.start(plan);
  await upAfter(0);
});

afterAll(async () => {
  await hypervisor.destroy('vm-a');
  await hypervisor.close();
  disk.remove();
});

it('runs QEMU under a seccomp filter', () => {
  expect(readFileSync(`/proc/${pid()}/status`, 'utf8')).toMatch('NoNewPrivs:\t1\nSeccomp:\t2\n');
});

it("runs QEMU as a user with no rights, who can read none of the agent's files, if the agent is root", async () => {
  const status = readFileSync(`/proc/${pid()}/status`, 'utf8');
  const [, uid = ''] = /^Uid:\t(\d+)\t\1\t\1\t\1$/m.exec(status)!;
  const { user } = await featuresOf(data);
  const own = (await readRecord(vmFolder))!.hardware!.uid;
  expect(Number(uid)).toBe({ own, nobody: 65_534, agent: process.getuid!() }[user]);
  if (user === 'agent') return;
  expect(status).toMatch(/CapPrm:\t0+\nCapEff:\t0+\n/);
  const asGuest = { cwd: vmFolder, encoding: 'utf8' } as const;
  for (const file of ['vm.json', '../../ssh/authority', '../../disks/disk-a.qcow2']) {
    const { stderr } = spawnSync(
      'setpriv',
      [`--reuid=${uid}`, `--regid=${uid}`, '--clear-groups', 'cat', file],
      asGuest,
    );
    expect(stderr).toMatch('Permission denied');
  }
});

it('records the machine type and the CPU model, which the guest gets', async () => {
  expect((await readRecord(vmFolder))!.hardware).toMatchObject({
    machine: expect.stringMatching(/^pc-i440fx-\d+\.\d+$/),
    cpuModel: 'Westmere',
    firmware: 'bios',
  });
  expect(await inGuest('grep "model name" /proc/cpuinfo; cat /etc/fstab')).toMatch(
    /Westmere.*\n.*virtio-billet-persistent \/var\/vcap\/store /,
  );
});

it('gives blocks that the guest frees back to the host', async () => {
  const usedMib = () => statSync(join(data, 'disks/disk-a.qcow2')).blocks / 2048;
  await inGuest('dd if=/dev/zero of=/var/vcap/store/large bs=1M count=24 conv=fsync');
  const full = usedMib();
  await inGuest('rm /var/vcap/store/large; sync');
  await eventually(() => usedMib() < full - 16);
  expect(full).toBeGreaterThan(24);
});

it('pauses a guest when the disk is full, says so, and loses none of its write', async () => {
  disk.fill();
  const write = inGuest(
    'yes | head -c 8000000 | dd of=/var/vcap/store/late bs=1M conv=fsync 2>/dev/null && echo written',
  );
  await eventually(() => state().paused);
  expect([hypervisor.facts.diskFull, state().status]).toEqual([true, 'running']);
  disk.makeRoom();
  expect(await write).toBe('written');
  await eventually(() => !state().paused && state().guest === 'up');
  expect([hypervisor.facts.diskFull, state().boots]).toEqual([undefined, 1]);
});

it('counts a reboot as a new boot of the same VM', () =>
  bootsAgain(() => inGuest('(sleep 1; reboot -f) >/dev/null 2>&1 &')));

slow('starts a VM again that was ended without asking its guest', () =>
  bootsAgain(async () => {
    await hypervisor.stop('vm-a', { hook: null, keepConsole: false, hard: true });
    expect(await hypervisor.console('vm-a')).not.toMatch('shutting down');
    await hypervisor.start(plan);
  }),
);

slow('resets a guest that no longer feeds its watchdog', async () => {
  const before = pid();
  await bootsAgain(() => inGuest("kill -STOP $(ps | awk '/printf [V]/ { print $1 }')"));
  expect(pid()).toBe(before);
});
