import { type ClaimRequest, type Refusal, type Size, type Team, teamIn, type TeamQuota } from '@billet/contracts';
import { teamUsageOf, usageOf, usageWrittenOff } from '../state/accounts';
import { configOf, type Fleet } from '../state/state';

type Usage = Required<TeamQuota>;

/** One quota that applies to a deployment: its own, or its team's. */
interface Limit {
  readonly quota: TeamQuota;
  readonly team?: string;
  /** What the other deployments under the quota hold. */
  readonly others: Usage;
  writtenOff?: Omit<Usage, 'disk'>;
}

const NOTHING: Usage = { instances: 0, cpu: 0, ram: 0, disk: 0 };

/** The quotas of one deployment, for the length of one ask. Claims that are booked meanwhile count. */
export class Quotas {
  private readonly limits: Limit[] = [];

  constructor(
    private readonly fleet: Fleet,
    private readonly deployment: string,
  ) {
    const own = configOf(fleet).quotas.find((one) => one.deployment === deployment);
    if (own) this.limits.push({ quota: own, others: NOTHING });
    const team = teamIn(fleet.config, fleet.teams.get(deployment));
    if (team?.quota) this.limits.push({ quota: team.quota, team: team.name, others: this.othersIn(team) });
  }

  refusalOf(size: Size, request: ClaimRequest): Refusal | null {
    for (const limit of this.limits) {
      const refusal = this.vmRefusal(limit, size, request);
      if (refusal) return refusal;
    }
    return request.disk && this.limits.length > 0 ? this.diskRefusal(this.diskGrowthOf(request)) : null;
  }

  /** The refusal of so many more MiB of persistent disk. */
  diskRefusal(growth: number): Refusal | null {
    for (const { quota, team, others } of growth > 0 ? this.limits : []) {
      const needed = others.disk + (this.fleet.diskUse.get(this.deployment) ?? 0) + growth;
      if (needed > (quota.disk ?? Infinity))
        return { code: 'quota', resource: 'disk', limit: quota.disk ?? 0, needed, team };
    }
    return null;
  }

  private vmRefusal(one: Limit, size: Size, { keeps }: ClaimRequest): Refusal | null {
    const { fleet, deployment } = this;
    const { quota, team, others } = one;
    const usage = usageOf(fleet, deployment);
    for (const resource of ['instances', 'cpu', 'ram'] as const) {
      const limit = quota[resource];
      const held = others[resource] + usage[resource] + (resource === 'instances' ? 1 : size[resource]);
      const grows = !keeps?.size || (resource !== 'instances' && size[resource] > keeps.size[resource]);
      if (limit === undefined || held <= limit || !grows) continue;
      // Claims on lost hosts do not count toward the quota, or their VMs could not be replaced until the hosts were
      // fenced.
      one.writtenOff ??= usageWrittenOff(fleet, (name) =>
        team === undefined ? name === deployment : fleet.teams.get(name) === team,
      );
      const needed = held - one.writtenOff[resource];
      if (needed > limit) return { code: 'quota', resource, limit, needed, ...(team !== undefined && { team }) };
    }
    return null;
  }

  private diskGrowthOf({ disk }: ClaimRequest): number {
    const { disks, hosts, teams } = this.fleet;
    if (!disk) return 0;
    // A copy off a cordoned host is the fleet's doing, and no team's quota may hold a drain up.
    if (disk.copyOf && hosts.get(disk.copyOf.host)?.cordoned) return disk.size - disk.copyOf.size;
    const known = disks.get(disk.id);
    return disk.size - (known && teams.get(known.deployment) === teams.get(this.deployment) ? known.size : 0);
  }

  private othersIn({ name }: Team): Usage {
    const [total, own] = [teamUsageOf(this.fleet, name), usageOf(this.fleet, this.deployment)];
    return {
      instances: total.instances - own.instances,
      cpu: total.cpu - own.cpu,
      ram: total.ram - own.ram,
      disk: total.disk - (this.fleet.diskUse.get(this.deployment) ?? 0),
    };
  }
}
