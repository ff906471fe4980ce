import type { Failure } from './failures';
import type { HealthPoint } from './views';

/*
 * Conclusions from views, which the services and the dashboard share. They are apart from the schemas so that the
 * dashboard's bundle needs no zod.
 */

const SHORTAGES = new Set(['no-host', 'quota', 'subnet-full', 'pool-full']);

/** The request asks for more room, quota or addresses than there are. */
export const isShortage = (failure: Failure | null): boolean =>
  failure?.code === 'unplaced' ? SHORTAGES.has(failure.refusal.code) : failure?.code === 'refused' && !!failure.quota;

/** How far a group is above its floor. Growth raises the floor before the new instances are up, and is no loss. */
export const marginOf = (group: Pick<HealthPoint, 'healthy' | 'growing' | 'floor'>): number =>
  group.healthy - Math.max(0, group.floor - group.growing);
