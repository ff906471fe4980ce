import { byName, entry, type InstanceView, Refused } from '@billet/contracts';

/* Instances in the forms in which Ansible and Prometheus discover machines. */

/** Where a guest's port is reached: through its host on the user-mode network, and otherwise at its own address. */
function endpointOf({ forwards, ips }: InstanceView, guest: number): { address: string; port: number } | undefined {
  if (forwards.length > 0) return forwards.find((one) => one.guest === guest);
  return ips[0] === undefined ? undefined : { address: ips[0], port: guest };
}

const factsOf = ({
  deployment,
  group,
  index,
  name,
  az,
  host,
  vm_type: type,
  image,
  state,
}: InstanceView): [string, string][] =>
  Object.entries({
    deployment,
    group,
    index: String(index),
    id: name.slice(group.length + 1),
    az,
    host: host ?? '',
    vm_type: type ?? '',
    image,
    state,
  });

/** Prometheus's HTTP service discovery: one target for each instance that should answer on the port. */
export const prometheusTargets = (
  instances: readonly InstanceView[],
  port: number,
): { targets: string[]; labels: Record<string, string> }[] =>
  instances.flatMap((instance) => {
    const endpoint = instance.vm === null || instance.state === 'stopped' ? undefined : endpointOf(instance, port);
    const labels = Object.fromEntries(factsOf(instance).map(([key, value]) => [`__meta_billet_${key}`, value]));
    return endpoint ? { targets: [`${endpoint.address}:${endpoint.port}`], labels } : [];
  });

/** Ansible would run a value with braces as a template. */
const asText = (value: string): unknown => (value.includes('{') ? { __ansible_unsafe: value } : value);

function variablesOf(instance: InstanceView): Record<string, unknown> {
  const ssh = endpointOf(instance, 22);
  return {
    ...(ssh && { ansible_host: ssh.address, ...(ssh.port !== 22 && { ansible_port: ssh.port }) }),
    ...Object.fromEntries(factsOf(instance).map(([key, value]) => [`billet_${key}`, asText(value)])),
    billet_index: instance.index,
    billet_ips: instance.ips,
  };
}

export type AnsibleInventory = Record<string, unknown> & { _meta: { hostvars: Record<string, unknown> } };

/** Ansible's dynamic inventory, with a group DEPLOYMENT_GROUP for each. A host has its instance's DNS name. */
export function ansibleInventory(instances: readonly InstanceView[]): AnsibleInventory {
  const groups = new Map<string, { of: string; hosts: Set<string> }>();
  const hostvars = new Map<string, unknown>();
  // While an instance moves between zones, two have its index. The one that runs comes last, and so counts.
  for (const instance of instances.toSorted((a, b) => Number(a.state === 'running') - Number(b.state === 'running'))) {
    const { deployment, group, index, vm } = instance;
    const [of, name] = [`${deployment}/${group}`, `${deployment}_${group}`.replace(/\W/g, '_')];
    const members = entry(groups, name, () => ({ of, hosts: new Set<string>() }));
    // Merged, they would have a playbook run on machines that it was not meant for.
    if (members.of !== of)
      throw new Refused(
        `${members.of} and ${of} would both be Ansible's group ${name}. List one deployment at a time, or rename a group.`,
      );
    if (vm === null) continue;
    const host = `${index}.${group}.${deployment}.billet`;
    members.hosts.add(host);
    hostvars.set(host, variablesOf(instance));
  }
  return {
    ...Object.fromEntries(Array.from(groups, ([name, { hosts }]) => [name, { hosts: [...hosts].sort(byName) }])),
    _meta: { hostvars: Object.fromEntries(hostvars) },
  };
}
