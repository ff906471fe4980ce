import type { DeploymentSpec, GroupSpec } from '@billet/contracts';
import type { Deployment, Group } from '../state/state';

/* How many instances a revision gives each group. */

export const withinLimits = ({ autoscale }: GroupSpec, count: number): number =>
  autoscale ? Math.min(Math.max(count, autoscale.min), autoscale.max) : count;

/** The groups whose instances the spec's group will have: itself, and those that it names in `migrated_from`. */
const predecessorsOf = ({ groups }: Deployment, { name, migratedFrom }: GroupSpec): Group[] =>
  [...new Set([name, ...migratedFrom.map((one) => one.name)])].flatMap((one) => groups.get(one) ?? []);

/** A count set by `scale` survives a deploy and a rename, unless the manifest changes `instances`. */
export function countFor(state: Deployment, spec: GroupSpec): number {
  const groups = predecessorsOf(state, spec).filter(({ dropped }) => !dropped);
  const total = (of: (group: Group) => number): number => groups.reduce((sum, group) => sum + of(group), 0);
  const kept =
    groups.length > 0 && total((group) => group.spec.instances) === spec.instances && spec.seats.length === 0;
  return withinLimits(spec, kept ? total(({ count }) => count) : spec.instances);
}

export const countsFor = (state: Deployment, { groups }: DeploymentSpec): [string, number][] =>
  groups.map((spec) => [spec.name, countFor(state, spec)]);
