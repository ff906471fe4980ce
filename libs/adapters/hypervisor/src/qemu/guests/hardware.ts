import { sha256 } from '@billet/contracts';
import { z } from 'zod';
import type { Accelerator } from '../host/accelerator';
import type { Features } from '../host/features';

/** A VM's virtual hardware. It is recorded at its creation, so that no upgrade or setting changes it under the guest. */
export const hardwareSchema = z.object({
  machine: z.string(),
  cpuModel: z.string(),
  accelerator: z.enum(['kvm', 'tcg']),
  firmware: z.enum(['bios', 'uefi']),
  /** The id of the user and the group that QEMU runs as. No account has it. */
  uid: z.number(),
  /** Present if the VM was made so that it can migrate: with its own SSH authority, and links that work on any host. */
  portable: z.literal(true).optional(),
  /** Present if it has a balloon device, through which the guest reports its memory. Billet never inflates it. */
  balloon: z.literal(true).optional(),
});
export type Hardware = z.infer<typeof hardwareSchema>;

/** systemd's table of user ids leaves this range unused. */
const FIRST_UID = 0x70000000;
const UIDS = 0x0ffe0000;

/** The id comes from the VM's, so that agents which share a machine are unlikely to pick the same one. */
export function freeUid(vm: string, taken: ReadonlySet<number | undefined>): number {
  for (let offset = parseInt(sha256(vm).slice(0, 8), 16); ; offset++)
    if (!taken.has(FIRST_UID + (offset % UIDS))) return FIRST_UID + (offset % UIDS);
}

export interface Processor {
  readonly accelerator: Accelerator;
  readonly cpuModel?: string;
}

/** `host` gives a guest every feature of the host's CPU. Software emulation has no such model. */
const cpuModelOf = ({ accelerator, cpuModel }: Processor): string =>
  cpuModel ?? (accelerator === 'kvm' ? 'host' : 'Nehalem');

export const newHardware = (
  { machine }: Features,
  processor: Processor,
  firmware: Hardware['firmware'],
  uid: number,
): Hardware => ({
  machine,
  cpuModel: cpuModelOf(processor),
  accelerator: processor.accelerator,
  firmware,
  uid,
  balloon: true,
});

/** The hardware for the next boot. A CPU model that was chosen for another accelerator may not run under this one. */
export const underAccelerator = (hardware: Hardware, processor: Processor): Hardware =>
  hardware.accelerator === processor.accelerator
    ? hardware
    : { ...hardware, accelerator: processor.accelerator, cpuModel: cpuModelOf(processor) };
