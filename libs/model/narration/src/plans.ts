import { counted, firstFew, type FleetPlan, groupBy, type Plan, type PlanStep, thousands } from '@billet/contracts';
import { REASONS } from './events';
import { describeWay } from './migrations';

/* The words of a plan that the CLI and the dashboard share. */

type PlannedDisk = Plan['orphaned_disks'][number];

const sizeAndPlace = ({ size, host }: Pick<PlannedDisk, 'size' | 'host'>): string =>
  `${thousands(size)} MiB on ${host}`;

export const describeDisk = (disk: PlannedDisk): string => `${disk.id} of ${disk.instance}, ${sizeAndPlace(disk)}`;

/** As in "2 to create, 1 to delete". */
export function describeCounts({ steps, reconfigured }: Plan): string {
  const counts = Array.from(
    groupBy(steps, ({ action }) => action),
    ([action, { length }]) => `${thousands(length)} to ${action}`,
  );
  if (reconfigured.length > 0) counts.push(`${thousands(reconfigured.length)} to reconfigure`);
  return counts.join(', ') || 'No VM changes';
}

/** One line for each instance that would start empty although its data is still there. */
export function describeIgnoredOrphans({ command, empty_disks: empty }: Plan): string[] {
  const reattach = command === 'deploy' ? 'Deploy with --reattach to take it back, or later' : 'To take it back';
  return empty.flatMap(({ instance, orphan }) =>
    orphan
      ? `${instance} starts on an empty disk. The one that it last had is an orphan: ${orphan.id}, ${sizeAndPlace(orphan)}. ${reattach}: billet attach-disk ${instance} ${orphan.id}`
      : [],
  );
}

export const describeWorkInProgress = ({ in_progress: ongoing }: Plan | FleetPlan): string[] =>
  ongoing.length === 0
    ? []
    : [
        `The plan counts what is going on: ${firstFew(
          ongoing.map(({ task, description }) => (task === null ? description : `${description} (task ${task})`)),
        )}.`,
      ];

/** What a plan does beside its steps, as far as that costs no data. */
export function describeSideEffects(plan: Plan): string[] {
  const { attached_disks: attached, empty_disks: empty, snapshots_first: saved, reconfigured } = plan;
  const fresh = empty.filter(({ orphan }) => orphan === null).map(({ instance }) => instance);
  return [
    ...attached.map((disk) => `${disk.instance} takes the orphaned disk ${disk.id}, ${sizeAndPlace(disk)}.`),
    ...plan.restored_disks.map(
      ({ instance, snapshot, taken_at: at }) =>
        `${instance} gets a new disk from ${snapshot}, with its data as of ${at}.`,
    ),
    ...(saved.length > 0 ? [`A snapshot is taken before the update of ${firstFew(saved)}.`] : []),
    ...(fresh.length > 0 ? [`${counted(fresh.length, 'new, empty disk')}: ${firstFew(fresh)}.`] : []),
    ...(reconfigured.length > 0
      ? [`A new health check, load balancer setting or ingress, with no VM replaced: ${firstFew(reconfigured)}.`]
      : []),
  ];
}

/** What a plan leaves as it is, where its reader may expect a change. */
export function describeWhatStays(plan: Plan): string[] {
  const { deployment, restores, outcome, diff, steps, reconfigured, kept_counts: kept } = plan;
  const isIdle = outcome === 'done' && diff.length + steps.length + reconfigured.length === 0;
  return [
    ...(restores !== null && isIdle
      ? [`Nothing will change: revision ${restores} has the manifest and the images that are deployed now.`]
      : []),
    ...kept.map(({ group, count, manifest, set_by: by }) => {
      const fact = `${group} keeps ${counted(count, 'instance')}, though the manifest says ${thousands(manifest)}`;
      return by === 'autoscale'
        ? `${fact}: autoscale sets its count. To get ${thousands(manifest)}, change autoscale in the manifest.`
        : `${fact}: a count that "billet scale" set stands until the manifest's own changes. To get ${thousands(manifest)}: billet -d ${deployment} scale ${group} ${manifest}`;
    }),
  ];
}

/** A step's reason, with what differs in the new VM. */
export const describeReason = (step: PlanStep): string =>
  [REASONS[step.why], step.changes.join(', '), describeWay(step)].filter((part) => part !== '').join(': ');
