import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type GuestData, sha256 } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { LINK_CARD, signalUrl } from './private-link';
import { run } from './programs';
import { cardsOf } from './user-network';

/* The cloud-init NoCloud seed: a small disk labelled "cidata". */

export const SEED_FILE = 'seed.iso';
export const DISK_SERIAL = 'billet-persistent';
const MOUNT_POINT = '/var/vcap/store';
const MIB = 2 ** 20;

/** A boot hook runs on every boot, and before user data. */
const bootHook = (token: string): string => `#cloud-boothook
#!/bin/sh
mkdir -p /run/billet
(umask 077 && echo ${signalUrl(token)} >/run/billet/signal-url)
`;

/** A read error does not look blank, so it formats nothing. */
const mountHook = (): string => `for block in /sys/block/vd*; do
  [ "$(cat "$block/serial")" = ${DISK_SERIAL} ] && disk=/dev/\${block##*/}
done
if [ "$(head -c ${MIB} "$disk" | sha256sum)" = "${sha256(new Uint8Array(MIB))}  -" ]; then
  mkfs.ext4 -q "$disk"
fi
mkdir -p ${MOUNT_POINT}
if ! grep -q " ${MOUNT_POINT} " /proc/mounts && ! mount "$disk" ${MOUNT_POINT}; then
  echo "billet: cannot mount the persistent disk. Powering off, so that no data goes to the root disk." >/dev/console
  poweroff -f
fi
resize2fs "$disk" >/dev/null 2>&1 || :
`;

function metaData({ id, deployment, group, instance, index, az, addresses }: VmPlan, host: string): string {
  const fields = {
    'instance-id': id,
    'local-hostname': `${group
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .slice(0, 56)}-${index}`,
    'availability-zone': az,
    'billet-deployment': deployment,
    'billet-group': group,
    'billet-instance': instance,
    'billet-index': String(index),
    'billet-host': host,
    'billet-ips': addresses.map(({ ip }) => ip).join(' '),
  };
  // One quoted value a line: YAML for cloud-init, and simple enough for sed.
  return Object.entries(fields)
    .map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`)
    .join('');
}

function networkConfig(plan: VmPlan): string {
  const cards = cardsOf(plan).map(({ mac, address }, position): [string, object] => {
    const routes = position === 0 && address?.gateway ? { routes: [{ to: '0.0.0.0/0', via: address.gateway }] } : {};
    const settings = address
      ? { addresses: [`${address.ip}/${address.prefix}`], nameservers: { addresses: address.dns }, ...routes }
      : { dhcp4: true };
    return [`eth${position}`, { match: { macaddress: mac }, 'set-name': `eth${position}`, ...settings }];
  });
  const link = { match: { macaddress: LINK_CARD.mac }, 'set-name': 'billet0', addresses: [LINK_CARD.address] };
  return JSON.stringify({ version: 2, ethernets: { ...Object.fromEntries(cards), billet0: link } });
}

export async function writeSeed(
  folder: string,
  plan: VmPlan,
  host: string,
  { userData, jobs }: GuestData,
  token: string,
): Promise<void> {
  const files = {
    'meta-data': metaData(plan, host),
    'user-data': userData,
    'vendor-data': bootHook(token) + (plan.disk ? mountHook() : ''),
    'network-config': networkConfig(plan),
    'jobs.json': JSON.stringify(jobs),
  };
  await mkdir(join(folder, 'seed'), { recursive: true });
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, 'seed', name), text);
  await run(
    'xorriso',
    ['-as', 'mkisofs', '-quiet', '-volid', 'cidata', '-joliet', '-rational-rock', '-o', SEED_FILE, 'seed'],
    folder,
  );
  await rm(join(folder, 'seed'), { recursive: true });
}
