import type { Demand } from '../demand';
import type { ExtraSpec } from '../extra-specs';
import type { Filter } from '../filter';
import type { Host, Metadata } from '../host';

const meets = (metadata: Metadata, spec: ExtraSpec): boolean => metadata.get(spec.key)?.some(spec.accepts) ?? false;

const unmet = (host: Host, { profile }: Demand): ExtraSpec | undefined =>
  profile.extraSpecs.find((spec) => !meets(host.config.metadata, spec));

/** An exclusive aggregate of the host that the VM type does not ask for. */
const closed = (host: Host, { profile }: Demand): string | undefined =>
  host.config.aggregates.find(
    ({ exclusive, metadata }) => exclusive && !profile.extraSpecs.some((spec) => meets(metadata, spec)),
  )?.name;

export const aggregateInstanceExtraSpecs: Filter = {
  name: 'AggregateInstanceExtraSpecs',
  fixed: true,
  lasting: true,
  admits: (host, demand) => unmet(host, demand) === undefined && closed(host, demand) === undefined,
  explain: (host, demand) => {
    const spec = unmet(host, demand);
    if (!spec) return `${host.name} is in the exclusive aggregate ${String(closed(host, demand))}`;
    const values = host.config.metadata.get(spec.key);
    const has = values ? `${spec.key}: ${values.join(', ')}` : `no ${spec.key}`;
    return `${host.name} has ${has}, and the VM type asks for ${spec.key}: ${spec.text}`;
  },
  remedy: (host, demand) => {
    const spec = unmet(host, demand);
    return spec
      ? `put ${host.name} in an aggregate that meets ${spec.key}: ${spec.text}`
      : `give the VM type an extra spec that asks for the aggregate ${String(closed(host, demand))}`;
  },
};
