import { type FleetPlan, type MigrationView, thousands } from '@billet/contracts';
import ms from 'ms';

const mib = (bytes: number): string => thousands(Math.round(bytes / 2 ** 20));

const STATES: Readonly<Record<Exclude<MigrationView['state'], 'copying'>, string>> = {
  queued: 'waiting for its turn',
  preparing: 'the target is getting ready',
  abandoning: 'being called off',
  unknown: 'handed over, and the target does not answer',
  moved: 'moved, and cleaning up',
  abandoned: 'abandoned, and cleaning up',
};

/** As in "212 of 1,340 MiB, 96 MiB/s, 12s left". */
export function describeProgress(migration: MigrationView): string {
  const { state, copied_bytes: copied, total_bytes: total, bytes_per_second: rate, seconds_left: left } = migration;
  if (state !== 'copying') return STATES[state];
  return left === null
    ? 'beginning to copy'
    : `${mib(copied)} of ${mib(total)} MiB, ${mib(rate)} MiB/s, ${ms(left * 1000)} left`;
}

export const describeMigration = (one: MigrationView): string =>
  `${one.deployment}/${one.instance}, ${one.from} -> ${one.to ?? '?'}: ${describeProgress(one)}`;

/** How a VM gets to its new host. It is empty where live migration is off. */
export function describeWay({
  copy,
  cannot_migrate: why,
}: Pick<FleetPlan['moves'][number], 'copy' | 'cannot_migrate'>): string {
  if (copy !== undefined) return `live, copying up to ${thousands(copy)} MiB`;
  return why === undefined ? '' : `not live: ${why}`;
}
