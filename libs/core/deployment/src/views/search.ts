import { bestMatches, counted, type Match, matchIn } from '@billet/contracts';
import { type Deployment, type Instance, labelOf, vmsOf } from '../state/state';
import { inListOrder, instanceView } from './views';

function namesOf({ name }: Deployment, instance: Instance): (string | undefined)[] {
  const { group, id, disk, staticIps } = instance;
  const own = [labelOf(instance), `${group.name}/${id}`];
  return [
    ...own,
    ...own.map((one) => `${name}/${one}`),
    id,
    disk?.id,
    ...staticIps.map(({ ip }) => ip),
    ...vmsOf(instance).flatMap((vm) => [
      vm.id,
      ...vm.addresses.map(({ ip }) => ip),
      ...vm.forwards.map(({ address, port }) => `${address}:${port}`),
    ]),
  ];
}

function instancesMatching(state: Deployment, text: string): Match[] {
  const found = [...state.instances.values()].flatMap((instance) => {
    const match = matchIn(namesOf(state, instance), text);
    return match ? { instance, match } : [];
  });
  return found
    .sort((a, b) => inListOrder(a.instance, b.instance))
    .map(({ instance, match }) => {
      const view = instanceView(state, instance);
      // In a rollout an instance has two VMs, and the name may be the other one's.
      const named = vmsOf(instance).find(({ id, addresses }) =>
        [id, ...addresses.map(({ ip }) => ip)].includes(match.matched),
      );
      const host = named?.host ?? view.host;
      return { kind: 'instance', name: labelOf(instance), deployment: state.name, host, detail: view.state, ...match };
    });
}

/** The deployment, and those of its groups, instances and tasks that have the text in a name. */
export function searchDeployment(state: Deployment, text: string): Match[] {
  const { name: deployment, exists, revision } = state;
  const one = (kind: Match['kind'], name: string, names: (string | null | undefined)[], detail: string): Match[] => {
    const match = matchIn([name, ...names], text);
    return match ? [{ kind, name, deployment, host: null, detail, ...match }] : [];
  };
  return bestMatches([
    ...(exists ? one('deployment', deployment, [], `revision ${revision}`) : []),
    ...[...state.groups.values()].flatMap(({ name, instances, spec: { launch, diskType, affinityGroups } }) =>
      one(
        'group',
        name,
        [
          `${deployment}/${name}`,
          launch.vmType,
          diskType,
          launch.balancing?.backend,
          ...launch.networks,
          ...affinityGroups,
        ],
        counted(instances.size, 'instance'),
      ),
    ),
    ...instancesMatching(state, text),
    ...[...state.tasks.values()].reverse().flatMap(({ id, description }) => one('task', id, [], description)),
  ]);
}
