import { type HostView, type Resource, thousands } from '@billet/contracts';

/* Figures that the CLI's lists and the dashboard both show. */

export const describeHostState = ({ state, fate, maintenance }: HostView): string =>
  [fate ?? state, ...(maintenance ? [maintenance] : [])].join(', ');

export const percent = (used: number, limit: number): number => Math.round((100 * used) / Math.max(1, limit));

export const describeUse = ({ used, limit }: HostView, resource: Resource): string =>
  `${thousands(used[resource])}/${thousands(limit[resource])} (${percent(used[resource], limit[resource])}%)`;
