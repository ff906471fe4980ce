import { type Resource, thousands } from '@billet/contracts';
import type { Filter } from './filter';
import { type Host, overheadOf } from './host';

const free = (host: Host, resource: Resource): number =>
  host.config.limit[resource] - host.used[resource] - overheadOf(host, resource);

// Overcommit lets VMs share a resource. It cannot make one VM fit a host smaller than itself.
const room = (host: Host, resource: Resource): number =>
  Math.max(0, Math.min(host.config.physical[resource], free(host, resource)));

/**
 * The explanations of a filter on one resource. Each filter writes its own `admits`, which keeps its field reads fast.
 */
export function aboutRoom(resource: Resource, unit: string, noun: string): Omit<Filter, 'name' | 'admits'> {
  const amount = (count: number): string => `${thousands(count)} ${unit}`;
  return {
    fixed: false,
    explain: (host, { size }) =>
      size[resource] > host.config.physical[resource]
        ? `${host.name} has only ${amount(host.config.physical[resource])} in all, of the ${thousands(size[resource])} asked`
        : `${host.name} has ${amount(room(host, resource))} free of the ${thousands(size[resource])} asked`,
    remedy: (host, { size }) => {
      const ways = [];
      if (size[resource] <= Math.min(host.config.physical[resource], host.config.limit[resource])) {
        ways.push(`free ${amount(size[resource] - free(host, resource))}${noun} on ${host.name}`);
      }
      if (room(host, resource) > 0) ways.push(`ask for at most ${amount(room(host, resource))}${noun}`);
      return ways.join(', or ') || `add a host with ${amount(size[resource])}${noun}`;
    },
    shortfall: (host, { size }) => 1 - room(host, resource) / size[resource],
  };
}
