import { byName, dnsLabel, entry, groupBy, type Query, type TeamView } from '@billet/contracts';
import type { Recorder } from './claims/asks';
import { teamUsageOf } from './state/accounts';
import { UNKNOWN_OWNER } from './state/evolve';
import { UNFINISHED } from './state/evolve-disk-jobs';
import { configOf, type Fleet } from './state/state';

/* Which deployments are whose. */

export function assignTeam(
  fleet: Fleet,
  { deployment, team, task, actor }: Query<'assignTeam'>,
  record: Recorder,
): void {
  if ((fleet.teams.get(deployment) ?? null) !== team)
    record({ type: 'DeploymentAssigned', deployment, team }, { id: task, actor });
}

/** An instance's name as the asking deployment may hear it. A team is not told of instances that are not its own. */
export function asShownTo({ teams }: Fleet, asker: string, instance: string): string {
  const team = teams.get(asker);
  return team === undefined || teams.get(instance.split('/', 1).join()) === team
    ? instance
    : `a deployment outside team ${team}`;
}

const labels = new WeakMap<Fleet, Map<string, string>>();

/**
 * Whether a team may give a new deployment this name. With the name it would get the disks and snapshots that are listed
 * under it, and the DNS names that look the same.
 */
export function isFreeName(fleet: Fleet, team: string, name: string): boolean {
  const { teams, diskUse, snapshots, asOf } = fleet;
  if (teams.has(name) || diskUse.has(name) || [UNKNOWN_OWNER, UNFINISHED].some((one) => one.deployment === name))
    return false;
  for (const { deployment } of snapshots.values()) if (deployment === name) return false;
  const [wanted, known] = [dnsLabel(name), labels.get(fleet) ?? new Map<string, string>()];
  labels.set(fleet, known);
  for (const other of asOf.keys())
    if (entry(known, other, () => dnsLabel(other)) === wanted && teams.get(other) !== team) return false;
  return true;
}

export function teamViews(fleet: Fleet): TeamView[] {
  const owned = groupBy(fleet.teams.keys(), (deployment) => fleet.teams.get(deployment));
  return (configOf(fleet).teams ?? [])
    .map(({ name, quota = {} }) => ({
      name,
      deployments: owned.get(name)?.sort(byName) ?? [],
      used: teamUsageOf(fleet, name),
      quota,
    }))
    .sort((a, b) => byName(a.name, b.name));
}
