import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { GuestData } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { cardsOf } from '../network/cards';
import { LINK_CARD } from '../network/private-link';
import { run } from '../host/programs';
import { BLOCK_PREFIX } from '../network/resolver';
import type { Tap } from '../network/taps';

/* The cloud-init NoCloud seed: a small disk labelled "cidata". */

export const SEED_FILE = 'seed.iso';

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

function networkConfig(plan: VmPlan, taps: readonly Tap[]): string {
  const cards = cardsOf(plan).map(({ mac, address }, position): [string, object] => {
    const routes = position === 0 && address?.gateway ? { routes: [{ to: '0.0.0.0/0', via: address.gateway }] } : {};
    const settings = address
      ? { addresses: [`${address.ip}/${address.prefix}`], nameservers: { addresses: address.dns }, ...routes }
      : { dhcp4: true };
    return [`eth${position}`, { match: { macaddress: mac }, 'set-name': `eth${position}`, ...settings }];
  });
  const own = (name: string, mac: string, settings: object): [string, object] => [
    name,
    { match: { macaddress: mac }, 'set-name': name, ...settings },
  ];
  const links = [
    own('billet0', LINK_CARD.mac, { addresses: [`${LINK_CARD.ip}/${LINK_CARD.prefix}`] }),
    ...taps.flatMap(({ mac, ip, to }) =>
      'resolver' in to
        ? [
            own('billet1', mac, {
              addresses: [`${ip}/${BLOCK_PREFIX}`],
              nameservers: { addresses: [to.resolver], search: ['billet'] },
            }),
          ]
        : [],
    ),
  ];
  // The links come first, because a guest with one list of name servers puts the first card's servers first.
  return JSON.stringify({ version: 2, ethernets: Object.fromEntries([...links, ...cards]) });
}

export interface SeedParts extends GuestData {
  readonly host: string;
  readonly bootHook: string;
  readonly taps: readonly Tap[];
}

export async function writeSeed(
  folder: string,
  plan: VmPlan,
  { host, userData, jobs, bootHook, taps }: SeedParts,
  abandon?: AbortSignal,
): Promise<void> {
  const files = {
    'meta-data': metaData(plan, host),
    'user-data': userData,
    'vendor-data': bootHook,
    'network-config': networkConfig(plan, taps),
    'jobs.json': JSON.stringify(jobs),
  };
  await mkdir(join(folder, 'seed'), { recursive: true });
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, 'seed', name), text);
  await run(
    'xorriso',
    ['-as', 'mkisofs', '-quiet', '-volid', 'cidata', '-joliet', '-rational-rock', '-o', SEED_FILE, 'seed'],
    folder,
    abandon,
  );
  await rm(join(folder, 'seed'), { recursive: true });
}
