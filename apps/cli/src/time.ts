import ms from 'ms';
import { UsageError } from './options';

const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i;

/** Parses a time. One without a zone is local. `Date.parse` alone would take nearly anything for some date. */
export function parseTime(written: string, now: number): number {
  const text = written.trim();
  const [, day, clock = '00:00', zone = ''] = DATE.exec(text) ?? [];
  const ago = /^-?(\d[\d.]* ?[a-z]+)(?: ago)?$/i.exec(text)?.[1];
  let time = NaN;
  if (day !== undefined && new Date(day).getUTCDate() === Number(day.slice(-2)))
    time = Date.parse(`${day}T${clock}${zone.toUpperCase()}`);
  else if (/^\d{13}$/.test(text)) time = Number(text);
  else if (/^\d{10}(\.\d+)?$/.test(text)) time = Number(text) * 1000;
  else if (ago !== undefined) time = now - ms(ago as ms.StringValue);
  if (Number.isNaN(time))
    throw new UsageError(`"${written}" is not a time. Write it as 2031-05-04T12:00:00Z, or as "10m ago".`);
  return Math.floor(time);
}

/** Parses a duration. It needs a unit, as in files. */
export function parseDuration(text: string): number {
  const time = /^[\d.]+ ?[a-z]+$/i.test(text.trim()) ? Math.round(ms(text.trim() as ms.StringValue)) : NaN;
  if (time >= 1 && Number.isSafeInteger(time * 2)) return time;
  throw new UsageError(`"${text}" is not a time with its unit, such as 30s or 5m.`);
}
