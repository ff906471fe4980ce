import {
  type AffinityGroup,
  canonical,
  type Hardware,
  type HostFacts,
  type Shape,
  type Size,
  type StoragePool,
} from '@billet/contracts';
import { type ExtraSpec, parseExtraSpecs } from './extra-specs';

/** A shape of request, prepared once for all the VMs that share it. */
export interface Profile {
  readonly shape: Shape;
  /** DEPLOYMENT/GROUP. */
  readonly group: string;
  readonly extraSpecs: readonly ExtraSpec[];
  /** The names of the VM's strict affinity groups, and of its strict anti-affinity groups. */
  readonly together: readonly string[];
  readonly apart: readonly string[];
  /** The VM's non-strict groups, each with what one member on a host adds to that host's priority. */
  readonly softAffinities: readonly (readonly [group: string, weight: number])[];
  /** Equal for profiles that the fixed filters treat alike. */
  readonly fixedKey: string;
  /** Equal for profiles that every filter treats alike, and the ranking too except on the hosts of their own groups. */
  readonly kind: string;
  /** Equal for profiles that every filter and the ranking treat alike. */
  readonly key: string;
}

/** One VM's request for a host. */
export interface Demand {
  readonly profile: Profile;
  readonly az: string;
  /** The VM type's size, plus any persistent disk that takes new room. */
  readonly size: Size;
  readonly avoid: readonly string[];
  /** The host that the instance is being evicted from. */
  readonly leaves?: string;
  /** The host that holds the instance's disk. */
  readonly home: string | null;
  /** Present if the host has to restore the VM's disk from a snapshot. */
  readonly restores?: true;
  /** The storage pools that the host has to reach: that of the VM's disk, and that of a disk which it copies. */
  readonly pools?: readonly StoragePool[];
  /** The VM's strict affinity groups that already have a member somewhere. */
  readonly anchored: readonly string[];
  /** Members of those groups that are still to be placed in this batch. */
  readonly companions: readonly Demand[];
  /** The seed for the `random` algorithm. It is the same for every VM of an instance. */
  readonly seed: string;
  /** For a live migration: the VM's host and hardware, and the only target that will do, if there is one. */
  readonly migration?: { readonly source: HostFacts; readonly hardware: Hardware; readonly to?: string };
}

let lastKey = { deployment: '', group: '', key: '' };

/** DEPLOYMENT/GROUP. A batch asks for the same one many times over, and a map finds a string that it has seen sooner. */
export function groupKey(deployment: string, group: string): string {
  if (lastKey.deployment !== deployment || lastKey.group !== group)
    lastKey = { deployment, group, key: `${deployment}/${group}` };
  return lastKey.key;
}

export function profileOf(deployment: string, shape: Shape, known: readonly AffinityGroup[]): Profile {
  const groups = known.filter(({ name }) => shape.affinityGroups.includes(name));
  const strict = (type: AffinityGroup['type']): string[] =>
    groups.filter((group) => group.strict && group.type === type).map(({ name }) => name);
  const fixedKey = canonical([shape.image, shape.networks, shape.extraSpecs, shape.ingress]);
  const kind = `${canonical(shape.affinityGroups)} ${fixedKey}`;
  const group = groupKey(deployment, shape.group);
  return {
    shape,
    group,
    extraSpecs: parseExtraSpecs(shape.extraSpecs),
    together: strict('host-affinity'),
    apart: strict('host-anti-affinity'),
    softAffinities: groups
      .filter((one) => !one.strict)
      .map(({ name, type }) => [name, type === 'host-affinity' ? 1 : -1]),
    fixedKey,
    kind,
    key: `${group} ${kind}`,
  };
}
