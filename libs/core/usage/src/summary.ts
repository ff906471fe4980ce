import { type UsagePoint, usagePointSchema, type UsageSeries } from '@billet/contracts';
import { z } from 'zod';
import { count, histogramSchema } from './histogram';
import type { Measured } from './views';

/* One group's use over the last weeks. Its size depends neither on the group's count nor on its age. */

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;
export const KEPT_MS = 21 * DAY_MS;

const meanSchema = usagePointSchema.extend({ samples: z.number() });
type Mean = z.infer<typeof meanSchema>;

export const summarySchema = z.object({
  format: z.literal(1),
  minutes: z.array(meanSchema),
  hours: z.array(meanSchema),
  /** What the busiest VM used at each sample, in vCPUs and MiB, so that it stays true after a resize. */
  days: z.array(z.object({ at: z.number(), cpu: histogramSchema, ram: histogramSchema, rootUsed: z.number() })),
});
export type Summary = z.infer<typeof summarySchema>;

export const emptySummary = (): Summary => ({ format: 1, minutes: [], hours: [], days: [] });

const MEASURES = usagePointSchema.keyof().exclude(['at']).options;

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);
const mean = (values: readonly number[]): number => sum(values) / values.length;
const most = (values: readonly number[]): number => values.reduce((a, b) => Math.max(a, b), 0);

/** Null if no VM has such a value. */
function over(
  vms: readonly Measured[],
  combine: (values: number[]) => number,
  valueOf: (one: Measured) => number | undefined,
): number | null {
  const values = vms.flatMap((one) => valueOf(one) ?? []);
  return values.length > 0 ? combine(values) : null;
}

const both = (a: number | undefined, b = 0): number | undefined => (a === undefined ? a : a + b);
const scaled = (value: number | undefined, by: number): number | undefined =>
  value === undefined ? value : value * by;

const pointOf = (vms: readonly Measured[], at: number): UsagePoint => ({
  at,
  cpu: over(vms, mean, ({ reading }) => reading.cpu),
  busiest_cpu: over(vms, most, ({ reading }) => reading.cpu),
  ram: over(vms, mean, ({ reading }) => reading.ram),
  busiest_ram: over(vms, most, ({ reading }) => reading.ram),
  fullest_disk: over(vms, most, ({ vm, reading }) =>
    vm.disk ? scaled(reading.diskUsed, 100 / vm.disk.size) : scaled(reading.rootUsed, 100 / vm.launch.size.disk),
  ),
  disk_io: over(vms, sum, ({ reading }) => both(reading.read, reading.written)),
  network: over(vms, sum, ({ reading }) => both(reading.received, reading.sent)),
});

/** The entry of the period that `now` is in. Entries that are too old are dropped. */
function current<T extends { at: number }>(
  entries: T[],
  now: number,
  { stepMs, keptMs }: { stepMs: number; keptMs: number },
  make: (at: number) => T,
): T {
  const at = now - (now % stepMs);
  while ((entries[0]?.at ?? now) <= now - keptMs) entries.shift();
  const last = entries.at(-1);
  // After a clock has been set back, samples go to the newest entry, so that the entries stay in order.
  if (last && last.at >= at) return last;
  const made = make(at);
  entries.push(made);
  return made;
}

const SPANS = {
  hour: { field: 'minutes', stepMs: MINUTE_MS, keptMs: HOUR_MS },
  weeks: { field: 'hours', stepMs: HOUR_MS, keptMs: KEPT_MS },
} as const;

/** Adds the readings of a group's VMs. Call it once in each READING_MS. */
export function addSample(summary: Summary, vms: readonly Measured[], now: number): void {
  const point = pointOf(vms, now);
  for (const span of Object.values(SPANS)) {
    const kept: Mean = current(summary[span.field], now, span, (at) => ({ ...point, at, samples: 0 }));
    kept.samples++;
    for (const measure of MEASURES) {
      const value = point[measure];
      if (value === null) continue;
      const before = kept[measure] ?? value;
      kept[measure] = before + (value - before) / kept.samples;
    }
  }
  const days = { stepMs: DAY_MS, keptMs: KEPT_MS };
  const day = current(summary.days, now, days, (at) => ({ at, cpu: {}, ram: {}, rootUsed: 0 }));
  for (const resource of ['cpu', 'ram'] as const) {
    const busiest = over(vms, most, ({ vm, reading }) => scaled(reading[resource], vm.launch.size[resource] / 100));
    if (busiest !== null) count(day[resource], busiest);
  }
  day.rootUsed = Math.max(day.rootUsed, over(vms, most, ({ reading }) => reading.rootUsed) ?? 0);
}

export function seriesOf(group: string, summary: Summary, span: keyof typeof SPANS, now: number): UsageSeries {
  const { field, stepMs, keptMs } = SPANS[span];
  const points = summary[field].flatMap(({ samples, ...point }) => (point.at > now - keptMs ? point : []));
  return { group, step_ms: stepMs, points };
}
