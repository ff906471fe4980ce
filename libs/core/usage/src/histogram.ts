import { z } from 'zod';

/** Counts by bucket. Each bucket is 2% wider than the one before, so a percentile is at most that much too high. */
export const histogramSchema = z.record(z.string(), z.number());
export type Histogram = z.infer<typeof histogramSchema>;

const GROWTH = 1.02;
const SMALLEST = 0.01;

export function count(histogram: Histogram, value: number): void {
  const bucket = Math.ceil(Math.log(Math.max(value, SMALLEST) / SMALLEST) / Math.log(GROWTH));
  histogram[bucket] = (histogram[bucket] ?? 0) + 1;
}

export const countIn = (histograms: readonly Histogram[]): number =>
  histograms.flatMap((one) => Object.values(one)).reduce((sum, times) => sum + times, 0);

/** A value that `share` of all the counted ones do not exceed. 0 if there are none. */
export function percentileOf(histograms: readonly Histogram[], share: number): number {
  const buckets = histograms.flatMap((one) => Object.entries(one)).sort(([a], [b]) => Number(a) - Number(b));
  let left = share * countIn(histograms);
  const found = buckets.find(([, times]) => (left -= times) <= 0);
  return found ? SMALLEST * GROWTH ** Number(found[0]) : 0;
}
