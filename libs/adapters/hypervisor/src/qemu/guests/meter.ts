import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { READING_MS, type Reading } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { z } from 'zod';
import type { Guest } from './guest';
import { ROOT_FILE } from './command-line';

const RATES = ['cpuMs', 'read', 'written', 'received', 'sent'] as const;

/** Totals since QEMU started. */
type Counters = Partial<Record<(typeof RATES)[number], number>> & { readonly at: number };

const blockStatsSchema = z.array(z.object({ stats: z.object({ rd_bytes: z.number(), wr_bytes: z.number() }) }));
const memoryStatsSchema = z.object({
  stats: z.object({ 'stat-total-memory': z.number().positive(), 'stat-available-memory': z.number() }),
});
/** QEMU gives -1, as an unsigned number, for what the guest has not reported. */
const UNREPORTED = 2 ** 63;

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);
const tenths = (value: number): number => Math.round(Math.min(100, Math.max(0, value)) * 10) / 10;

async function memoryOf({ events, record }: Guest): Promise<number | undefined> {
  if (!record.hardware?.balloon) return undefined;
  const answer = await events?.ask('qom-get', { path: '/machine/peripheral/balloon', property: 'guest-stats' });
  const { 'stat-total-memory': total = UNREPORTED, 'stat-available-memory': available = UNREPORTED } =
    memoryStatsSchema.safeParse(answer).data?.stats ?? {};
  return Math.max(total, available) < UNREPORTED ? tenths(100 * (1 - available / total)) : undefined;
}

/** A guest's discards make holes in the file, so this falls when it deletes. */
const allocatedMib = (path: string): Promise<number | undefined> =>
  stat(path).then(
    ({ blocks }) => Math.round(blocks / 2048),
    () => undefined,
  );

/** By network device, the bytes that the host has received on it and sent. */
async function deviceCounters(): Promise<Map<string, [received: number, sent: number]>> {
  const rows = (await readFile('/proc/net/dev', 'utf8')).split('\n').map((line) => line.trim().split(/[:\s]+/));
  return new Map(rows.map((row) => [row[0] ?? '', [Number(row[1]), Number(row[9])]]));
}

/** Measures what a host's guests use. */
export class Meter {
  private readonly last = new WeakMap<Guest, Counters>();

  constructor(
    private readonly guests: ReadonlyMap<string, Guest>,
    private readonly pathOfDisk: (disk: string) => string,
  ) {}

  async readings(plans: readonly VmPlan[]): Promise<Reading[]> {
    const devices = await deviceCounters();
    const readings = await Promise.all(
      plans.map(async (plan) => {
        const guest = this.guests.get(plan.id);
        return guest?.running ? this.read(guest, plan, devices).catch(() => null) : null;
      }),
    );
    return readings.filter((one) => one !== null);
  }

  private async read(guest: Guest, plan: VmPlan, devices: Map<string, [number, number]>): Promise<Reading | null> {
    const [cpuMs, at] = [(await guest.qemu.cpuMs()) ?? undefined, performance.now()];
    const drives = blockStatsSchema.safeParse(await guest.events?.ask('query-blockstats')).data;
    // The user-mode network has no device on the host, and so no counters.
    const taps = guest.record.taps.flatMap(({ name, to }) => ('bridge' in to ? [devices.get(name) ?? [0, 0]] : []));
    const now: Counters = {
      at,
      cpuMs,
      read: drives && sum(drives.map(({ stats }) => stats.rd_bytes)),
      written: drives && sum(drives.map(({ stats }) => stats.wr_bytes)),
      ...(taps.length > 0 && {
        received: sum(taps.map((tap) => tap[1] ?? 0)),
        sent: sum(taps.map((tap) => tap[0] ?? 0)),
      }),
    };
    const before = this.last.get(guest);
    this.last.set(guest, now);
    if (!before || at - before.at > 10 * READING_MS) return null;
    const [spent, read, written, received, sent] = RATES.map((counter) => {
      // A counter starts again with a new QEMU.
      const grown = (now[counter] ?? NaN) - (before[counter] ?? NaN);
      return grown >= 0 ? Math.round((1000 * grown) / (at - before.at)) : undefined;
    });
    if (spent === undefined) return null;
    const { id: vm, deployment, launch, disk } = plan;
    return {
      ...{ vm, deployment, read, written, received, sent },
      // QEMU's own threads count too, so a busy guest can seem to use more than it has.
      cpu: tenths(spent / 10 / launch.size.cpu),
      ram: await memoryOf(guest),
      rootUsed: await allocatedMib(join(guest.folder, ROOT_FILE)),
      diskUsed: disk && disk.pool === undefined ? await allocatedMib(this.pathOfDisk(disk.id)) : undefined,
    };
  }
}
