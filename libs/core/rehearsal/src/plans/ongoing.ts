import { firstFew, type FleetCopy, type Plan } from '@billet/contracts';
import { type Deployment, deploymentView } from '@billet/deployment';

/** The deployments with a VM on one of the hosts, or with one that a running drain or consolidation is to move. */
export function deploymentsConcerned({ claims, drains = [] }: FleetCopy, hosts: readonly string[] = []): Set<string> {
  const emptied = new Set([...hosts, ...drains.flatMap((drain) => drain.hosts)]);
  const shifted = new Set(drains.flatMap(({ targets }) => targets.map(({ vm }) => vm)));
  const concerned = claims.filter((run) => run.claims.some(({ vm, host }) => emptied.has(host) || shifted.has(vm)));
  return new Set(concerned.map(({ deployment }) => deployment));
}

export const isBeingDrained = ({ name }: Deployment, fleet: FleetCopy): boolean =>
  deploymentsConcerned(fleet).has(name);

function hostsOutOfUse({ hosts, outage }: FleetCopy): Plan['in_progress'] {
  const silent = hosts.filter(({ silent, drained, fate }) => silent && !drained && fate !== 'forgotten');
  if (silent.length === 0) return [];
  const names = firstFew(silent.map(({ facts }) => facts.name));
  const description = `no answer from ${names}${outage ? ', and healing holds back' : ''}`;
  return [{ task: null, description }];
}

/** The work that is already under way in these deployments. Call it before the rehearsal changes them. */
export function workInProgress(states: readonly Deployment[], fleet: FleetCopy): Plan['in_progress'] {
  return [
    ...states.flatMap((state) => {
      if (state.openTasks.size === 0) return [];
      const note = deploymentView(state).rollout === 'paused' ? ', in a paused rollout' : '';
      return Array.from(state.openTasks, ({ id, description }) => ({ task: id, description: description + note }));
    }),
    ...(fleet.drains ?? []).map(({ id, description }) => ({ task: id, description })),
    ...hostsOutOfUse(fleet),
  ];
}
