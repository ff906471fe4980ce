import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { keptPlanSchema, observedVmSchema, signalSchema } from '@billet/contracts';
import { journalEntrySchema, type VmState } from '@billet/host';
import { z } from 'zod';
import { orIfAbsent, parseJson } from '../../files';
import { hardwareSchema } from './hardware';

export const RECORD_FILE = 'vm.json';

type Condition = Pick<VmState, 'guest' | 'detail' | 'forwards'>;
export const BOOTING: Condition = { guest: 'booting', detail: null, forwards: [] };

/** A VM's record. It is written before each step, so that an agent that was killed can tell a crash from a stop. */
export const recordSchema = z.object({
  format: z.literal(1),
  deployment: z.string(),
  phase: z.enum(['creating', 'off', 'starting', 'running', 'stopping']),
  boots: z.number(),
  disk: z.string().nullable(),
  pool: z.string().optional(),
  /** The disk's size in MiB, as the running guest has it. */
  diskSize: z.number().optional(),
  stopTimeoutMs: z.number(),
  /** Only a restore reads it, so one that cannot be read does not damage the record. */
  plan: keptPlanSchema.optional().catch(undefined),
  /** The secret in the guest's signal URL. Null for a VM that was made with no link to its agent. */
  token: z.string().nullable().default(null),
  signal: signalSchema.nullable().default(null),
  /** The boot that sent `signal`. 0.2.0 did not record it. */
  signalBoot: z.number().optional(),
  /** Where the running QEMU relays its guest's signal to. The default is the name that 0.2.0 used for every boot. */
  signalSocket: z.string().default('signal.sock'),
  startedAt: z.number().default(0),
  keepConsole: z.boolean().default(false),
  /** The last known health, so that an agent that restarts does not take a healthy guest out of its load balancer. */
  condition: observedVmSchema.pick({ guest: true, detail: true, forwards: true }).default(BOOTING),
  /** The journal's last line about this VM, so that an agent that restarts neither repeats nor misses one. */
  journalled: journalEntrySchema.nullable().default(null),
  /** Absent for a VM that 0.2.0 made, until its next start. */
  hardware: hardwareSchema.optional(),
  taps: z
    .array(
      z.object({
        name: z.string(),
        mac: z.string(),
        ip: z.string(),
        mtu: z.number().optional(),
        to: z.union([z.object({ bridge: z.string() }), z.object({ resolver: z.string() })]),
        hostMac: z.string().optional(),
        inGuest: z.object({ ip: z.string(), resolver: z.string() }).optional(),
      }),
    )
    .default([]),
});
export type GuestRecord = z.infer<typeof recordSchema>;

export const newRecord = (fields: Omit<z.input<typeof recordSchema>, 'format'>): GuestRecord =>
  recordSchema.parse({ format: 1, ...fields });

/** Reads a VM's record. Returns null if there is none, and throws if it cannot be read. */
export async function readRecord(folder: string): Promise<GuestRecord | null> {
  const text = await orIfAbsent(readFile(join(folder, RECORD_FILE), 'utf8'), null);
  if (text === null) return null;
  const record = parseJson(text, recordSchema);
  // 0.2.0 kept one signal for a VM's whole life. A success proves only the first boot, and a failure still stands.
  return { ...record, signalBoot: record.signalBoot ?? (record.signal?.success ? 1 : record.boots) };
}
