import type { FleetCopy, Plan } from '@billet/contracts';
import { type Deployment, deploymentView } from '@billet/deployment';

const SILENT_NAMED = 3;

/** Whether the deployment has a VM that a running drain or consolidation is to move. */
export const isBeingDrained = ({ hosts, vms }: Deployment, { drains = [] }: FleetCopy): boolean =>
  drains.some((drain) => drain.hosts.some((host) => hosts.has(host)) || drain.targets.some(({ vm }) => vms.has(vm)));

function hostsOutOfUse({ hosts, outage }: FleetCopy): Plan['in_progress'] {
  const silent = hosts.filter(({ silent, drained, fate }) => silent && !drained && fate !== 'forgotten');
  if (silent.length === 0) return [];
  const names = silent.slice(0, SILENT_NAMED).map(({ facts }) => facts.name);
  const more = silent.length > SILENT_NAMED ? ` and ${silent.length - SILENT_NAMED} more` : '';
  const description = `no answer from ${names.join(', ')}${more}${outage ? ', and healing holds back' : ''}`;
  return [{ task: null, description }];
}

/** What a rehearsal of these deployments finds under way. Call it before the rehearsal uses them up. */
export function workInProgress(states: readonly Deployment[], fleet: FleetCopy): Plan['in_progress'] {
  return [
    ...states.flatMap((state) => {
      if (state.openTasks.size === 0) return [];
      const note = deploymentView(state).rollout === 'paused' ? ' (the rollout is paused)' : '';
      return Array.from(state.openTasks, ({ id, description }) => ({ task: id, description: description + note }));
    }),
    ...(fleet.drains ?? []).map(({ id, description }) => ({ task: id, description })),
    ...hostsOutOfUse(fleet),
  ];
}
