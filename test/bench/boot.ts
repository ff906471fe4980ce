import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { bug } from '@billet/contracts';
import { Billet } from '../support/billet';
import { manifestOf } from '../support/fixtures';
import { guestsUnder } from '../support/guest-processes';
import { freePort } from '../support/servers';
import { fromGuest, TINY_CLOUD, tinyGroup, tinyGuest } from '../support/tiny-guest';
import { eventually } from '../support/wait';
import { median, seconds, table } from './report';

/* What Billet adds to a guest's boot. */

const RUNS = 7;

/** Boots the image with QEMU alone, on the seed that Billet made, until the guest answers. */
async function bareBoot(folder: string, accelerator: string): Promise<number> {
  const port = await freePort();
  const seed = readFileSync(join(folder, 'seed.iso'), 'latin1');
  const [, mac = bug('the seed has no eth0')] = /"eth0":\{"match":\{"macaddress":"([^"]+)/.exec(seed) ?? [];
  const [, linkMac = bug('the seed has no link')] = /"billet0":\{"match":\{"macaddress":"([^"]+)/.exec(seed) ?? [];
  const [, ip = bug('the seed has no address')] = /"set-name":"eth0","addresses":\["([\d.]+)/.exec(seed) ?? [];
  const args = [
    ...['-accel', accelerator, '-m', '128', '-nodefaults', '-display', 'none', '-serial', 'stdio'],
    ...[
      '-drive',
      `file=${tinyGuest()},id=root,if=none,snapshot=on`,
      '-drive',
      'file=seed.iso,id=seed,if=none,format=raw',
    ],
    ...['-device', 'virtio-blk-pci,drive=root,bootindex=0', '-device', 'virtio-blk-pci,drive=seed,serial=cidata'],
    ...['-netdev', `user,id=n,restrict=on,net=${ip}/16,hostfwd=tcp:127.0.0.1:${port}-${ip}:8080`],
    ...['-device', `virtio-net-pci,netdev=n,mac=${mac},romfile=`, '-device', `virtio-net-pci,mac=${linkMac},romfile=`],
  ];
  const began = performance.now();
  const qemu = spawn('qemu-system-x86_64', args, { cwd: folder });
  let said = '';
  qemu.stdout.on('data', (text: Buffer) => (said += text.toString()));
  // A connection that is made before the guest's network is up would wait for QEMU's slow retry.
  while (!said.includes('is up')) await once(qemu.stdout, 'data');
  await eventually(() => fromGuest({ forwards: [{ address: '127.0.0.1', port }] }));
  const spent = (performance.now() - began) / 1000;
  qemu.kill('SIGKILL');
  await once(qemu, 'exit');
  return spent;
}

export async function boot(): Promise<void> {
  const billet = new Billet();
  const [scaled, bare]: [number[], number[]] = [[], []];
  try {
    await billet.ok('up', '--detach');
    await billet.ok('update-cloud-config', billet.write(TINY_CLOUD));
    await billet.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1');
    await billet.ok('-n', 'deploy', billet.write(manifestOf([tinyGroup()])));
    const [[vm, pid] = bug('no guest runs')] = guestsUnder(billet.folder);
    const accelerator = /-accel\0(\w+)/.exec(readFileSync(`/proc/${pid}/cmdline`, 'utf8'))?.[1] ?? 'tcg';
    const hosts = join(billet.home, 'hosts');
    const seed = readdirSync(hosts, { recursive: true, encoding: 'utf8' }).find((one) =>
      one.endsWith(`${vm}/seed.iso`),
    );
    copyFileSync(join(hosts, seed ?? bug('the guest has no seed')), join(billet.folder, 'seed.iso'));
    for (let run = 0; run < RUNS; run++) {
      await billet.ok('-n', 'scale', 'web', '0');
      bare.push(await bareBoot(billet.folder, accelerator));
      scaled.push(await seconds(() => billet.ok('-n', 'scale', 'web', '1')));
    }
  } finally {
    await billet.ok('down');
    billet.removeFolder();
  }
  table(
    'Seconds until the tiny guest answers',
    ['Bare QEMU', '`billet scale`', 'Ratio'],
    [[median(bare), median(scaled), median(scaled) / median(bare)]],
  );
}
