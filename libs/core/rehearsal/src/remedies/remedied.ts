import { EMPTY_CLOUD_CONFIG, type FleetCopy, type HostFacts, type Remedy } from '@billet/contracts';
import { deploymentOf, type PreparedCommand } from '@billet/deployment';

/** A command, and the fleet that it is rehearsed on. */
export interface Request {
  readonly command: PreparedCommand;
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
  ingress: true,
};

function withCount(command: PreparedCommand, { group, count }: RemedyOf<'lower-count'>): PreparedCommand {
  if (command.type === 'scale') return { ...command, count };
  if (command.type !== 'deploy') return command;
  const groups = command.spec.groups.map((one) => (one.name === group ? { ...one, instances: count } : one));
  return { ...command, spec: { ...command.spec, groups } };
}

export function withHosts(fleet: FleetCopy, { az, count, cpu, ram, disk }: RemedyOf<'add-hosts'>): FleetCopy {
  const added = Array.from({ length: count }, (_, position) => ({
    facts: { ...PLAIN_HOST, name: `added-host-${fleet.hosts.length + position}`, az, capacity: { cpu, ram, disk } },
    silent: false,
    failing: false,
    fate: null,
    cordoned: false,
  }));
  return { ...fleet, hosts: [...fleet.hosts, ...added] };
}

function withQuota({ command, fleet }: Request, { resource, to, team }: RemedyOf<'raise-quota'>): Request {
  const config = fleet.config ?? EMPTY_CLOUD_CONFIG;
  if (team !== undefined) {
    const teams = config.teams?.map((one) =>
      one.name === team ? { ...one, quota: { ...one.quota, [resource]: to } } : one,
    );
    return { command, fleet: { ...fleet, config: { ...config, teams } } };
  }
  const quotas = config.quotas.map((one) =>
    one.deployment === deploymentOf(command) ? { ...one, [resource]: to } : one,
  );
  return {
    fleet: { ...fleet, config: { ...config, quotas } },
    command:
      'spec' in command
        ? { ...command, spec: { ...command.spec, quota: { ...command.spec.quota, [resource]: to } } }
        : command,
  };
}

/** The request as it is once an operator has applied the remedy. */
export function remedied(request: Request, remedy: Remedy): Request {
  switch (remedy.kind) {
    case 'lower-count':
      return { ...request, command: withCount(request.command, remedy) };
    case 'add-hosts':
      return { ...request, fleet: withHosts(request.fleet, remedy) };
    case 'raise-quota':
      return withQuota(request, remedy);
  }
}
