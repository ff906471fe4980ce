import { thousands } from '@billet/contracts';

const two = (number: number): string => String(number).padStart(2, '0');

export const clockOf = (time: number | string): string => new Date(time).toTimeString().slice(0, 8);

/** A time in the browser's zone, in the form that a datetime-local input takes. */
export function localTime(time: number | string): string {
  const date = new Date(time);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())} ${clockOf(time)}`;
}

/** A size in MiB, as files and the CLI have it, so that no rounding sets two figures apart. */
export const size = (mebibytes: number): string => `${thousands(mebibytes)} MiB`;

const natural = new Intl.Collator('en', { numeric: true });

/** Orders names as people do: h2 comes before h10. */
export const inOrder = (a: string, b: string): number => natural.compare(a, b);
