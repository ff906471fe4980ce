import { readFileSync } from 'node:fs';
import { canonical, type Launch, LIMITS, sha256 } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { serving, tinyGuest } from './tiny-guest';

/* Orders for tiny guests, and the blobs that they name, for tests of a driver by itself. */

export const IMAGE = readFileSync(tinyGuest());
export const blobs = new Map<string, Buffer>([[sha256(IMAGE), IMAGE]]);
export const HTTP_CHECK = {
  port: 8080,
  path: '/',
  intervalMs: 100,
  timeoutMs: 20_000,
  unhealthyAfter: 2,
  healthyAfter: 1,
  graceMs: 0,
};

export function chunkOf(hash: string, index: number) {
  const chunk = blobs.get(hash)?.subarray(index * LIMITS.chunkBytes, (index + 1) * LIMITS.chunkBytes);
  return chunk?.length ? chunk : null;
}

export function planOf(id: string, script = '', launch: Partial<Launch> = {}, more: Partial<VmPlan> = {}): VmPlan {
  const guestData = Buffer.from(canonical({ userData: serving(script), jobs: [] }));
  blobs.set(sha256(guestData), guestData);
  const image = {
    os: 'tiny',
    version: '1',
    sha256: sha256(IMAGE),
    bytes: IMAGE.length,
    virtualSize: 20,
    format: 'qcow2',
    architecture: 'x86_64',
    hypervisor: null,
  };
  return {
    ...{
      id,
      deployment: 'shop',
      group: 'web',
      instance: 'i',
      index: 0,
      az: 'z1',
      boots: 0,
      addresses: [],
      disk: null,
      awaitsSignal: false,
    },
    launch: {
      hash: '',
      image,
      size: { cpu: 1, ram: 128, disk: 64 },
      networks: ['n'],
      guestData: sha256(guestData),
      vmType: null,
      check: HTTP_CHECK,
      ports: [8080],
      stopTimeoutMs: 120_000,
      balancing: null,
      drainHook: null,
      ...launch,
    },
    ...more,
  };
}
