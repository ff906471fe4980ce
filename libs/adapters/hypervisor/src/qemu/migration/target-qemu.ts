import { join } from 'node:path';
import { bug } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { writeJson } from '../../files';
import { writeWatchdogTable } from '../boot/watchdog';
import type { BlockNode } from '../disks/disk-store';
import { commandLineFor, writable } from '../guests/command-line';
import { admitToFolder } from '../guests/confinement';
import { makeSignalLock } from '../guests/guest';
import { BOOTING, type GuestRecord, RECORD_FILE } from '../guests/guest-record';
import type { Features } from '../host/features';
import type { Wiring } from '../network/wiring';
import type { Incoming } from './incoming';

export interface IncomingBoot {
  readonly plan: VmPlan;
  readonly migration: string;
  readonly incoming: Incoming;
  readonly source: GuestRecord;
  readonly wiring: Wiring;
  readonly features: Features;
  readonly uid: number;
  /** The VM's disk, if that is in a pool, and so is not copied. */
  readonly pooled: BlockNode | null;
}

/**
 * Starts a paused QEMU with the source's hardware, and returns the VM's record for this host. Its networks are connected
 * now, which a paused guest cannot use, so that no time in the pause goes to them.
 */
export async function startIncoming(
  { plan, migration, incoming, source, wiring, features, uid, pooled }: IncomingBoot,
  abandon: AbortSignal,
): Promise<GuestRecord> {
  const { folder } = incoming;
  const { signalSocket } = source;
  const hardware = { ...(source.hardware ?? bug('the source gave no hardware')), uid };
  const taps = await wiring.designLike(plan, migration, source.taps);
  const record: GuestRecord = {
    ...source,
    phase: 'running',
    disk: plan.disk?.id ?? null,
    pool: plan.disk?.pool,
    hardware,
    taps,
    condition: BOOTING,
    journalled: null,
  };
  await writeJson(join(folder, RECORD_FILE), record);
  await makeSignalLock(folder, signalSocket);
  if (plan.launch.watchdog) await writeWatchdogTable(folder);
  await admitToFolder(folder, features, hardware);
  const boot = {
    origin: { migration },
    hardware,
    taps,
    signalSocket,
    disk: pooled ?? (plan.disk && writable(incoming.diskPath, features)),
  };
  await incoming.qemu.start(commandLineFor(plan, features, boot), abandon);
  const { forwards } = await wiring.connect({ folder, record }, plan);
  return { ...record, condition: { ...BOOTING, forwards } };
}
