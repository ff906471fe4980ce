import {
  type Body,
  type ClaimRequest,
  entry,
  type GrantedClaim,
  type Refusal,
  RESOURCES,
  type Shape,
  takeAll,
} from '@billet/contracts';
import {
  admits,
  type Demand,
  explainRefusal,
  type Host,
  Placer,
  type Profile,
  profileOf,
  overheadOf,
} from '@billet/placement';
import { barsNeededFor } from '../pools/bars';
import { poolRefusal } from '../pools/pools';
import { addClaim, assignDisk, removeClaim, setDisk } from '../state/accounts';
import { asShownTo } from '../teams';
import { AddressAllocator } from './addresses';
import { demandOf, inViewOf } from './demands';
import { claimOf, configOf, type Fleet, hostOf, isLost } from '../state/state';
import { isBusyMigrating } from './migrations';
import { Quotas } from './quotas';

export interface Allocation {
  readonly granted: { readonly shape: Shape; readonly claims: GrantedClaim[] }[];
  readonly refused: Body<'answer'>['refused'];
  /** The hosts whose bars some requests wait for. */
  readonly toBar: ReadonlySet<string>;
}

/** A request that gets no answer yet, and is asked again. It waits for these hosts' bars, or else for its turn. */
interface Withheld {
  readonly bars: readonly string[];
}

const NOT_YET: Withheld = { bars: [] };

interface Wanted {
  readonly profile: Profile;
  readonly request: ClaimRequest;
}

/**
 * Claims. A claim is what one VM holds: room on a host, its addresses, its disk and its place in affinity groups. Every
 * claim is granted here, by the one scheduler that appends to the fleet stream. So no two deployments can get the same
 * room, address or disk. A claim lasts until its VM is reported gone, or its host is fenced or forgotten.
 *
 * Example: a host has 4,096 MiB free, and two deployments each ask for 3,072 at the same moment. The first ask is
 * granted. The second then sees 1,024 MiB free, and is placed elsewhere or refused.
 *
 * The allocator only works out the answer. It leaves the fleet unchanged, and the events that follow change it.
 */
export class Allocator {
  private readonly addresses: AddressAllocator;
  private readonly explained = new Map<string, Refusal>();
  private placer: Placer | null = null;

  constructor(private readonly fleet: Fleet) {
    this.addresses = new AddressAllocator(fleet);
  }

  allocate({ deployment, requests, together }: Pick<Body<'ask'>, 'deployment' | 'requests' | 'together'>): Allocation {
    const { fleet } = this;
    const quotas = new Quotas(fleet, deployment);
    this.explained.clear();
    const batches = requests.map(({ shape, vms }) => {
      const profile = profileOf(deployment, shape, configOf(fleet).affinityGroups);
      const wanted = vms.filter(({ vm }) => !fleet.claims.has(vm)).map((request) => ({ profile, request }));
      return { shape, wanted, claims: [] as GrantedClaim[] };
    });
    const bound = new Set(batches.flatMap(({ wanted }) => wanted.filter(({ profile }) => profile.together.length > 0)));
    const refused: Allocation['refused'] = [];
    const withheld: Withheld[] = [];
    const undo: (() => void)[] = [];

    placing: for (const { shape, wanted, claims } of batches) {
      for (const one of wanted) {
        bound.delete(one);
        const outcome = inViewOf(fleet, one.request, () =>
          one.request.migration
            ? this.claimToMigrate(one)
            : this.claim(deployment, quotas, one, bound, together ? undo.length : 0),
        );
        if ('bars' in outcome) withheld.push(outcome);
        else if ('code' in outcome) {
          const refusal =
            outcome.code === 'address-taken' && outcome.holder.includes('/')
              ? { ...outcome, holder: asShownTo(fleet, deployment, outcome.holder) }
              : outcome;
          refused.push({ vm: one.request.vm, refusal });
          if (together) break placing;
        } else {
          if (this.explained.size > 0) this.explained.clear();
          claims.push(outcome);
          undo.push(this.bookProvisionally(deployment, shape, outcome));
        }
      }
    }
    for (const step of undo.reverse()) step();
    const granted =
      together && refused.length + withheld.length > 0 ? [] : batches.filter(({ claims }) => claims.length > 0);
    return {
      granted,
      refused,
      toBar: new Set(together && refused.length > 0 ? [] : withheld.flatMap(({ bars }) => bars)),
    };
  }

  /** Books a grant provisionally, so that later requests in the batch see it. Returns the function that undoes it. */
  private bookProvisionally(deployment: string, shape: Shape, grant: GrantedClaim): () => void {
    const { fleet } = this;
    const diskBefore = grant.disk ? fleet.disks.get(grant.disk.id) : undefined;
    const claim = addClaim(fleet, deployment, shape, grant);
    assignDisk(fleet, claim);
    return () => {
      removeClaim(fleet, claim);
      if (grant.disk) setDisk(fleet, grant.disk.id, diskBefore);
    };
  }

  /** No host is barred for a VM that would then have nowhere to go. */
  private claim(
    deployment: string,
    quotas: Quotas,
    wanted: Wanted,
    bound: ReadonlySet<Wanted>,
    fitted: number,
  ): GrantedClaim | Refusal | Withheld {
    const { disk } = wanted.request;
    const fault = disk && (this.diskRefusal(deployment, wanted.request) ?? poolRefusal(this.fleet, disk));
    if (fault) return fault === 'unmeasured' ? NOT_YET : fault;
    const source = disk?.copyOf ?? disk;
    const bars = source?.pool === undefined ? NOT_YET.bars : barsNeededFor(this.fleet, source.id);
    if ('code' in bars) return bars;
    const outcome = quotas.refusalOf(wanted.profile.shape.size, wanted.request) ?? this.place(wanted, bound, fitted);
    return 'code' in outcome || bars.length === 0 ? outcome : { bars };
  }

  private place(wanted: Wanted, bound: ReadonlySet<Wanted>, fitted: number): GrantedClaim | Refusal {
    const { profile, request } = wanted;
    const companions = this.companionsOf(profile, bound);
    const demand = demandOf(this.fleet, profile, request, companions);
    const plan = this.planFor(request);
    if (plan?.crowded && !admits(plan.host, demand)) return { code: 'room-being-made', host: plan.host.name };
    const outcome = this.claimFor(demand, request);
    for (const az of outcome && 'vm' in outcome ? [] : request.elsewhere) {
      const elsewhere = this.claimFor(
        { ...demand, az, companions: companions.map((one) => ({ ...one, az })) },
        { ...request, az, keeps: undefined },
      );
      if (elsewhere && 'vm' in elsewhere) return elsewhere;
    }
    return outcome ?? this.noHost(demand, request, fitted);
  }

  /** A request that finds either host busy with other migrations is withheld. */
  private claimToMigrate({ profile, request }: Wanted): GrantedClaim | Refusal | Withheld {
    const { fleet } = this;
    const { vm, instance, index, beside, avoid, leaves = '', migration } = request;
    if (isBusyMigrating(fleet, leaves)) return NOT_YET;
    const demand = demandOf(fleet, profile, request);
    const plan = this.planFor(request);
    const planned = plan && admits(plan.host, demand) ? plan.host : undefined;
    if (plan?.crowded && !planned) return { code: 'room-being-made', host: plan.host.name };
    const host = planned ?? this.currentPlacer().pick(demand);
    if (!host) return this.noHost(demand, request, 0);
    if (isBusyMigrating(fleet, host.name)) return NOT_YET;
    return {
      vm,
      instance,
      index,
      after: null,
      beside,
      avoid,
      leaves,
      disk: null,
      migration,
      host: host.name,
      addresses: [],
    };
  }

  private claimFor(demand: Demand, request: ClaimRequest): GrantedClaim | Refusal | null {
    // A consolidation's planned host is used if it still passes every filter, since it packs tighter than the placer
    // would.
    const planned = this.planFor(request)?.host;
    const host =
      planned && admits(planned, demand)
        ? planned
        : (this.currentPlacer().pick(demand) ?? this.heldRoom(demand, request));
    if (!host) return null;
    const addresses = this.addresses.allocate(demand.profile.shape.networks, request);
    if ('code' in addresses) return addresses;
    const { vm, instance, index, after, beside, avoid, leaves, disk } = request;
    const claim = { vm, instance, index, after, beside, avoid, disk, host: host.name, addresses };
    return leaves === undefined ? claim : { ...claim, leaves };
  }

  /** A successor may have its predecessor's room, even where a lowered ratio has left that host over its limit. */
  private heldRoom(demand: Demand, { after }: ClaimRequest): Host | undefined {
    const claim = claimOf(this.fleet, after);
    if (!claim || claim.parked) return undefined;
    const host = hostOf(this.fleet, claim.grant.host);
    const limit = { ...host.config.limit };
    for (const one of RESOURCES)
      limit[one] = Math.max(limit[one], host.used[one] + claim.shape.size[one] + overheadOf(host, one));
    return admits({ ...host, config: { ...host.config, limit } }, demand) ? host : undefined;
  }

  /**
   * The host that a consolidation planned for the VM. `crowded`: the VMs that are to make room there have yet to leave.
   */
  private planFor({ after, beside }: ClaimRequest): { host: Host; crowded: boolean } | undefined {
    const { drains, hosts, claims } = this.fleet;
    for (const { targets, shifts } of drains.values()) {
      const host = hosts.get(targets.get(after ?? beside ?? '') ?? '');
      if (host)
        return { host, crowded: shifts.get(host.name)?.some((vm) => claims.get(vm)?.parked === false) ?? false };
    }
    return undefined;
  }

  private noHost(demand: Demand, { az, after, avoid, leaves, migration }: ClaimRequest, fitted: number): Refusal {
    const { fleet } = this;
    const group = demand.anchored.find((one) => fleet.hosts.get(leaves ?? '')?.members.has(one));
    if (group !== undefined && leaves !== undefined && demand.home === null)
      return { code: 'strict-group', group, host: leaves };
    // Explanations are cached: each costs a pass over every filter and host, and a full fleet refuses many similar
    // requests in a row.
    const key = JSON.stringify([
      demand.profile.key,
      demand.size,
      demand.home,
      demand.restores,
      demand.pools,
      az,
      after,
      avoid,
      leaves,
      migration,
    ]);
    return entry(this.explained, key, () => {
      const hosts = [...fleet.hosts.values()];
      return {
        code: 'no-host',
        az,
        hosts: hosts.length,
        fitted,
        ...explainRefusal(hosts, demand, configOf(fleet).scheduler),
      };
    });
  }

  /**
   * The requests that have to fit on the same host. Affinity groups that share a member share a host, so the search
   * follows members from group to group.
   */
  private companionsOf({ together }: Profile, bound: ReadonlySet<Wanted>): Demand[] {
    if (together.every((group) => this.fleet.members.has(group))) return [];
    const groups = new Set(together);
    const companions = new Set<Wanted>();
    for (const group of groups) {
      for (const other of bound) {
        if (!other.profile.together.includes(group)) continue;
        companions.add(other);
        for (const further of other.profile.together) groups.add(further);
      }
    }
    return Array.from(companions, ({ profile, request }) => demandOf(this.fleet, profile, request));
  }

  private diskRefusal(deployment: string, { disk: wanted, instance }: ClaimRequest): Refusal | null {
    if (!wanted) return null;
    const refuse = (why: string): Refusal => ({ code: 'disk-unavailable', disk: wanted.id, why });
    const disk = this.fleet.disks.get(wanted.id);
    if (!disk || disk.deleting) return wanted.fresh ? null : refuse('it has been deleted');
    if (isLost(this.fleet, disk)) {
      return refuse(
        `it was lost with ${disk.host}. Bring that host back, or accept an empty disk with "billet recreate --fresh-disk"`,
      );
    }
    if (disk.orphanedAt === null && disk.instance !== instance) {
      return refuse(
        `it belongs to ${asShownTo(this.fleet, deployment, `${disk.deployment}/${disk.group}/${disk.instance}`)}`,
      );
    }
    const [holder] = this.fleet.holders.get(wanted.id) ?? [];
    return holder === undefined || disk.pool !== undefined ? null : refuse(`${holder} may still have it open`);
  }

  private currentPlacer(): Placer {
    const { fleet } = this;
    if (!this.placer || fleet.rearranged) this.placer = new Placer(fleet.hosts, configOf(fleet).scheduler.algorithm);
    fleet.rearranged = false;
    for (const host of takeAll(fleet.changedHosts)) this.placer.touch(host);
    return this.placer;
  }
}
