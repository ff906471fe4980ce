import { z } from 'zod';

/* Measured use. Sizes are MiB, and what has not been measured is null. */

const text = z.string();
const number = z.number();
const measured = number.nullable();

export const usageViewSchema = z.object({
  deployment: text,
  name: text,
  group: text,
  index: number,
  host: text,
  vm_type: text.nullable(),
  cpu: number,
  cpu_percent: number,
  ram: number,
  ram_percent: measured,
  root_size: number,
  root_used: measured,
  disk_size: measured,
  disk_used: measured,
  read_bytes_per_second: measured,
  written_bytes_per_second: measured,
  received_bytes_per_second: measured,
  sent_bytes_per_second: measured,
});
export type UsageView = z.infer<typeof usageViewSchema>;

const shareSchema = z.object({
  claimed: number,
  measured: number.describe('The part of what is claimed whose use is known.'),
  used: number,
});

/** What one deployment's VMs in one zone claim and use. */
export const usageTotalSchema = z.object({
  deployment: text,
  team: text.nullable(),
  az: text,
  cpu: shareSchema,
  ram: shareSchema,
});
export type UsageTotal = z.infer<typeof usageTotalSchema>;

/** Percentages are the mean over a group's VMs, or those of its busiest. Rates are sums, in bytes a second. */
export const usagePointSchema = z.object({
  at: number,
  cpu: measured,
  busiest_cpu: measured,
  ram: measured,
  busiest_ram: measured,
  fullest_disk: measured,
  disk_io: measured,
  network: measured,
});
export type UsagePoint = z.infer<typeof usagePointSchema>;

export const usageSeriesSchema = z.object({ group: text, step_ms: number, points: z.array(usagePointSchema) });
export type UsageSeries = z.infer<typeof usageSeriesSchema>;

const amountSchema = z.object({ cpu: number, ram: number });

export const recommendationSchema = z.object({
  deployment: text,
  group: text,
  vm_type: text.nullable(),
  verdict: z.enum(['change', 'keep', 'too-little-history', 'no-type-fits']),
  recommended: text.nullable().describe('Null unless the group should change.'),
  needs: amountSchema.nullable().describe('What each VM needs, with the margin.'),
  frees: amountSchema.describe('Over the whole group. It is negative where the group should grow.'),
  history_ms: number,
});
export type Recommendation = z.infer<typeof recommendationSchema>;
