import type { DeploymentSpec, GroupSpec } from '@billet/contracts';
import type { Deployment } from './state';

/* How many instances a revision gives each group. */

export const withinLimits = ({ autoscale }: GroupSpec, count: number): number =>
  autoscale ? Math.min(Math.max(count, autoscale.min), autoscale.max) : count;

/** A count set by `scale` survives a deploy, unless the manifest has something new to say about it. */
export function countFor(state: Deployment, spec: GroupSpec): number {
  const group = state.groups.get(spec.name);
  const kept = group && !group.dropped && group.spec.instances === spec.instances && spec.seats.length === 0;
  return withinLimits(spec, kept ? group.count : spec.instances);
}

export const countsFor = (state: Deployment, { groups }: DeploymentSpec): [string, number][] =>
  groups.map((spec) => [spec.name, countFor(state, spec)]);
