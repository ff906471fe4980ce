import { EMPTY_CLOUD_CONFIG, type FleetCopy, type HostFacts, type Remedy } from '@billet/contracts';
import { deploymentOf, type Intent } from '@billet/deployment';

/** A command, and the fleet that it is rehearsed on. */
export interface Request {
  readonly intent: Intent;
  readonly fleet: FleetCopy;
}

type RemedyOf<Kind> = Extract<Remedy, { kind: Kind }>;

/** The facts of a host whose agent has no settings: on every network, and in no aggregate. */
const PLAIN_HOST: Omit<HostFacts, 'name' | 'az' | 'capacity'> = {
  networks: null,
  imageFormats: ['qcow2', 'raw'],
  architectures: ['x86_64'],
  hypervisor: 'qemu',
  accelerator: 'simulated',
};

function withCount(intent: Intent, { group, count }: RemedyOf<'lower-count'>): Intent {
  if (intent.type === 'scale') return { ...intent, count };
  if (intent.type !== 'deploy') return intent;
  const groups = intent.spec.groups.map((one) => (one.name === group ? { ...one, instances: count } : one));
  return { ...intent, spec: { ...intent.spec, groups } };
}

function withHosts(fleet: FleetCopy, { az, count, cpu, ram, disk }: RemedyOf<'add-hosts'>): FleetCopy {
  const added = Array.from({ length: count }, (_, position) => ({
    facts: { ...PLAIN_HOST, name: `added-host-${fleet.hosts.length + position}`, az, capacity: { cpu, ram, disk } },
    silent: false,
    failing: false,
    fate: null,
    cordoned: false,
  }));
  return { ...fleet, hosts: [...fleet.hosts, ...added] };
}

function withQuota({ intent, fleet }: Request, { resource, to }: RemedyOf<'raise-quota'>): Request {
  const config = fleet.config ?? EMPTY_CLOUD_CONFIG;
  const quotas = config.quotas.map((one) =>
    one.deployment === deploymentOf(intent) ? { ...one, [resource]: to } : one,
  );
  return {
    fleet: { ...fleet, config: { ...config, quotas } },
    intent:
      'spec' in intent
        ? { ...intent, spec: { ...intent.spec, quota: { ...intent.spec.quota, [resource]: to } } }
        : intent,
  };
}

/** The request as it is once an operator has applied the remedy. */
export function remedied(request: Request, remedy: Remedy): Request {
  switch (remedy.kind) {
    case 'lower-count':
      return { ...request, intent: withCount(request.intent, remedy) };
    case 'add-hosts':
      return { ...request, fleet: withHosts(request.fleet, remedy) };
    case 'raise-quota':
      return withQuota(request, remedy);
  }
}
