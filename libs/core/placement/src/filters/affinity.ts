import { RESOURCES, thousands } from '@billet/contracts';
import type { Demand } from '../demand';
import type { Filter } from '../filter';
import { type Host, overheadOf } from '../host';
import { aggregateInstanceExtraSpecs } from './aggregate-instance-extra-specs';
import { antiAffinity } from './anti-affinity';
import { core } from './core';
import { disk } from './disk';
import { imageProperties } from './image-properties';
import { network } from './network';
import { ram } from './ram';

const FOR_COMPANIONS = [ram, core, disk, network, imageProperties, aggregateInstanceExtraSpecs, antiAffinity];

/** Why the host cannot take the VM. The first member of a group picks the host for all, so all have to fit there. */
function fault(host: Host, demand: Demand): string | null {
  const absent = demand.anchored.find((group) => !host.members.has(group));
  if (absent !== undefined) return `the strict affinity group ${absent} is on another host than ${host.name}`;
  if (demand.companions.length === 0) return null;
  const group = `the strict affinity group ${demand.profile.together.join(', ')}`;
  for (const companion of demand.companions) {
    const bar = FOR_COMPANIONS.find((filter) => !filter.admits(host, companion));
    if (bar) return `${bar.explain(host, companion)}, for ${companion.profile.group} of ${group}`;
  }
  for (const resource of RESOURCES) {
    const needed = demand.companions.reduce((sum, { size }) => sum + size[resource], demand.size[resource]);
    const free =
      host.config.limit[resource] - host.used[resource] - overheadOf(host, resource, demand.companions.length + 1);
    if (needed > free) {
      const unit = resource === 'cpu' ? 'vCPU' : `MiB of ${resource === 'ram' ? 'RAM' : 'disk'}`;
      return `${host.name} has ${thousands(free)} ${unit} free of the ${thousands(needed)} that all of ${group} needs`;
    }
  }
  return null;
}

export const affinity: Filter = {
  name: 'Affinity',
  fixed: false,
  lasting: true,
  admits: (host, demand) =>
    demand.profile.together.length === 0 ||
    (demand.anchored.every((group) => host.members.has(group)) && fault(host, demand) === null),
  explain: (host, demand) => fault(host, demand) ?? '',
  remedy: (_, { profile }) =>
    `make room for all of the group ${profile.together.join(', ')} on one host, or make it non-strict`,
};
