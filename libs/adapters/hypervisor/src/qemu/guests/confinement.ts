import { chmod, chown } from 'node:fs/promises';
import type { Size } from '@billet/contracts';
import { VM_OVERHEAD_MIB } from '../host/capacity';
import type { Features } from '../host/features';
import type { Hardware } from './hardware';

/*
 * Keeps a guest that breaks into its QEMU from going further. QEMU opens its disks and devices as root, and becomes the
 * VM's own user before the guest runs. That user owns no file and has no capability. It can enter only its VM's folder,
 * through the working directory that it inherits, and can write nothing there.
 */

const NOBODY = 65_534;

const uidOf = ({ user }: Features, { uid }: Hardware): number | null =>
  ({ own: uid, nobody: NOBODY, agent: null })[user];

/**
 * `spawn` and `elevateprivileges` stay allowed, because QEMU changes its user after the filter is in place, and starts
 * the relay of the guest's signal. The filter sets no_new_privs, so no program that it starts gains a right.
 */
const SANDBOX = ['-sandbox', 'on,obsolete=deny,resourcecontrol=deny'];

export function confinementArguments(features: Features, hardware: Hardware): string[] {
  const uid = uidOf(features, hardware);
  if (uid === null) return SANDBOX;
  // QEMU 10 has dropped -runas.
  return [...SANDBOX, ...(features.major >= 10 ? ['-run-with', `user=${uid}:${uid}`] : ['-runas', `${uid}:${uid}`])];
}

/** Lets the VM's user reach the signal socket in the VM's folder. */
export async function admitToFolder(folder: string, features: Features, hardware: Hardware): Promise<void> {
  const uid = uidOf(features, hardware);
  if (uid === null) return;
  await chown(folder, 0, uid);
  await chmod(folder, 0o710);
}

/** Ceph's client keeps up to 100 MiB of requests in flight, beside its threads and its maps of the cluster. */
const LIBRBD_MIB = 256;

/** The unit that shuts guests down before their host. */
export const GUESTS_UNIT = 'billet-guests.service';

/**
 * The arguments of systemd-run that put a VM into a scope of its own. A QEMU that outgrows its limit is killed alone.
 * The limit leaves room for page tables and buffers, and the extra core is for QEMU's own threads.
 */
export function scopeArguments(
  vm: string,
  boot: number | string,
  { cpu, ram }: Size,
  { accelerator }: Hardware,
  pooled = false,
): string[] {
  const memory = ram + Math.ceil(ram / 128) + 2 * VM_OVERHEAD_MIB[accelerator] + (pooled ? LIBRBD_MIB : 0);
  // Units stop in reverse order, so at a shutdown systemd kills the scope only after the guest has had its time.
  const properties = [`MemoryMax=${memory}M`, `CPUQuota=${(cpu + 1) * 100}%`, `Before=${GUESTS_UNIT}`];
  return [
    ...['--scope', '--quiet', '--collect', '--slice=machine.slice', `--unit=billet-${vm}-${boot}`],
    `--description=Billet's guest ${vm}`,
    ...properties.map((one) => `--property=${one}`),
  ];
}
