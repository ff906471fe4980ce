import {
  type AccessWay,
  type Attempt,
  bug,
  type DeploymentSpec,
  type DiskRef,
  type DrainTerms,
  emptyStream,
  type Fallback,
  type GroupSpec,
  type InstanceFailure,
  MIGRATION_DEFAULTS,
  type MigrationSettings,
  type Size,
  type StaticIp,
  type StreamState,
  type Why,
} from '@billet/contracts';
import { type InstanceIntent, isOutgoing, isRetiring, shouldRun, whyLeaving } from './instance-intent';
import type { Migration } from './migration';
import { isPaused, isRolling, type Rollout } from './rollout-state';
import type { Snapshots } from './snapshots';
import { everOrderedOn, serves, type Vm, type VmSpec } from './vm';

/** The actor of the tasks that the autoscaler begins. */
export const AUTOSCALER = 'autoscaler';

/** How long after its task a shell or console may be opened. */
export const ACCESS_MS = 120_000;

/** Where an instance's last VM was, and what it held. A null size: a hard stop gave its room back. */
export interface LastVm extends Pick<Vm, 'az' | 'addresses' | 'staticIps'> {
  readonly size: Size | null;
}

/** What the next VM is to get in place of its instance's disk, and the task that asked for it. */
type Attachment = { readonly task: string | null } & (
  | { readonly kind: 'orphan'; readonly disk: DiskRef; readonly copy: boolean; readonly byHand: boolean }
  | { readonly kind: 'snapshot'; readonly snapshot: string; readonly size: number }
);

export interface Instance {
  readonly id: string;
  /** The stream's version when the instance was added. An instance made by a move inherits it. */
  readonly since: number;
  readonly specRevision: number;
  group: Group;
  index: number;
  az: string;
  /** The instance's zone before the host of its disk came back in another. */
  formerAz: string | null;
  staticIps: readonly StaticIp[];
  /** Why the instance's zone or static IPs last changed. */
  whyReassigned: Why;

  vm: Vm | null;
  /** The successor: a VM on its way to becoming `vm`. */
  next: Vm | null;
  /**
   * The instance's VM in a blue/green update's new set. It becomes `next` only at the swap, so that `vm` can be healed
   * meanwhile.
   */
  standby: Vm | null;
  /** VMs that were cleared to go, until their claims are released. */
  leaving: readonly Vm[];
  /** Live migrations, until their claims are released. All but the newest wait for a silent host. */
  migrations: readonly Migration[];
  /**
   * The spec to heal on: that of the last VM which proved healthy, or the released one if that is newer. Null until
   * then.
   */
  proven: VmSpec | null;
  lastVm: LastVm | null;

  disk: (DiskRef & { readonly az: string }) | null;
  attach: Attachment | null;
  snapshots: Snapshots;
  /** Disks that the instance has given up, until the scheduler confirms it. */
  returning: readonly { readonly disk: string; readonly unused: boolean; readonly since: number }[];
  /** The size of a lost disk for which an operator has accepted an empty one. */
  lostDiskSize: number;
  /** The group and index that the instance had before each group rename, oldest first. */
  origins: readonly { readonly group: string; readonly index: number; readonly specRevision: number }[];
  /** The lost host on which the instance's last VM was. */
  lostOn: string | null;

  intent: InstanceIntent;
  /** The VM that the last `evict` or `migrate` named. It applies for as long as that task runs. */
  evicted: {
    readonly vm: string;
    readonly host: string;
    readonly moveDisk: boolean;
    readonly migrate?: { readonly to: string | null };
  } | null;
  /** Why the VM could not be evicted, and how many times in a row. */
  evictionBlock: { readonly failure: InstanceFailure; readonly retryAt: number | null } | null;
  evictionTries: number;
  /** The draining host that the instance has left, until it is healthy again. */
  displacedFrom: string | null;
  /**
   * A move to another zone makes a new instance. The old one points to it with `movesTo`, and it points back with
   * `movesFrom`.
   */
  movesTo: Instance | null;
  movesFrom: Instance | null;

  /** Set from when the gate lets the instance through until its change is done. It counts toward `max_in_flight`. */
  inFlight: {
    readonly why: Why;
    readonly oldFirst: boolean;
    readonly canary: boolean;
    readonly inPause: boolean;
  } | null;
  fallback: Fallback | null;
  attempts: readonly Attempt[];
  failure: InstanceFailure | null;
  retryAt: number | null;
  /** The times of the last few heals and failures, for the backoff, and whether the instance has been retried since. */
  failureTimes: readonly number[];
  retried: boolean;
}

export interface Group {
  readonly name: string;
  spec: GroupSpec;
  /** The last spec that passed its rollout. */
  released: GroupSpec | null;
  count: number;
  /**
   * Set once `scale` has changed the count: the newest such task, and the count and version that a failure goes back
   * to.
   */
  scaled: { readonly task: string | null; readonly from: number; readonly since: number } | null;
  /** Whether the manifest no longer has the group. */
  dropped: boolean;
  /** Groups of one stage are updated together. */
  stage: number;
  canariesPassed: number;
  /** `pending`: the newest rollout is a blue/green update, and traffic has yet to move to the new set. */
  swap: 'none' | 'pending';
  /**
   * Whether an instance was placed outside its zone for lack of room. Only a deploy evens that out, since the zone may
   * still be full.
   */
  spilledOver: boolean;
  readonly instances: Set<Instance>;
  /** The instances that the newest rollout has to change or make. Null until it has assigned the group's zones. */
  inUpdate: Set<Instance> | null;
  /** The instances in the update that failed, and that the rollout went on without. */
  readonly tolerated: Set<Instance>;
  /** By index, the orphans that the newest deploy was asked to reattach. */
  readonly reattach: Map<number, { readonly disk: DiskRef; readonly az: string }>;
}

/** A summary of one group in one revision, as resolved with the cloud config and the images of that time. */
export interface GroupOutline {
  readonly name: string;
  readonly count: number;
  readonly image: string;
  readonly size: Size;
}

/** One line of a deployment's history. */
export interface Revision {
  readonly revision: number;
  /** The revision that brought the spec: this one, unless it only changed a count. */
  readonly specRevision: number;
  readonly manifest: string | null;
  readonly at: number;
  readonly actor: string;
  readonly task: string | null;
  /** The newest task to have worked on the revision. */
  lastTask: string | null;
  readonly groups: readonly GroupOutline[];
  readonly restores: number | null;
  succeeded: boolean;
}

/** A revision that succeeded, with all that it takes to return to it. */
export interface Restorable {
  readonly revision: number;
  readonly manifest: string;
  readonly spec: DeploymentSpec;
  /** The groups' counts at the time when the next spec came. */
  counts: ReadonlyMap<string, number>;
  /** The last revision that had this spec. Null until the next spec comes. */
  until: number | null;
}

/** A disk that a deploy took from an instance. */
export interface Orphan {
  readonly disk: DiskRef;
  readonly az: string;
  readonly instance: string;
  readonly group: string;
  readonly index: number;
  readonly staticIps: readonly StaticIp[];
  readonly specRevision: number;
}

export interface Deployment extends StreamState {
  readonly name: string;
  exists: boolean;
  team: string | null;
  /** Raised by each new spec, and by each new count. */
  revision: number;
  /** The revision that brought the current spec. */
  specRevision: number;
  /** The manifest's hash. Null once the deployment is being deleted. */
  manifest: string | null;
  spec: DeploymentSpec;
  rollout: Rollout;
  /** The revision that the current one returns to, if it is a rollback. */
  restoring: number | null;
  healing: boolean;
  migrationSettings: MigrationSettings;
  /** Whether the deployment has had a VM on a bridged network, so that agents may hold DNS records for it. */
  bridged: boolean;
  /** By task, the newest grants of a shell or console. */
  readonly accesses: Map<
    string,
    { readonly vm: string; readonly host: string | null; readonly way: AccessWay; readonly at: number }
  >;
  /** By host, the terms of the drain that it is in. */
  readonly drains: Map<string, DrainTerms>;
  /** The recent revisions, and the one that brought the current spec. */
  readonly history: Revision[];
  readonly restorable: Restorable[];
  readonly orphans: Map<string, Orphan>;
  /**
   * By GROUP/INDEX, the last few disks that instances there gave up, oldest first. It outlasts the deployment's
   * deletion.
   */
  readonly formerDisks: Map<string, readonly string[]>;
  /** By backend, the balancers that have been seen to serve it. */
  readonly balancers: Map<string, Set<string>>;
  readonly groups: Map<string, Group>;
  readonly unassigned: Set<Group>;
  readonly instances: Map<string, Instance>;
  readonly vms: Map<string, Vm>;
  /** VMs by host, from when they are placed until they are gone. */
  readonly hosts: Map<string, Set<Vm>>;
  readonly migrations: Map<string, Migration>;
  /** Migrations by source and by target, from when they have a target. */
  readonly migrationHosts: Map<string, Set<Migration>>;
  /** By IP address, the instance that has a claim on it. */
  readonly addressHolders: Map<string, Instance>;
  /** By host, the zones that it was in when VMs were placed there. More than one, until a change of zone is recorded. */
  readonly hostZones: Map<string, Set<string>>;
}

export const emptySpec = (name: string): DeploymentSpec => ({
  name,
  groups: [],
  networks: [],
  maxAttempts: 1,
  quota: {},
});

export const emptyDeployment = (name: string, keeps?: number): Deployment => ({
  ...emptyStream(keeps),
  name,
  exists: false,
  team: null,
  revision: 0,
  specRevision: 0,
  manifest: null,
  spec: emptySpec(name),
  rollout: { phase: 'complete' },
  restoring: null,
  healing: true,
  migrationSettings: MIGRATION_DEFAULTS,
  bridged: false,
  accesses: new Map(),
  drains: new Map(),
  history: [],
  restorable: [],
  orphans: new Map(),
  formerDisks: new Map(),
  balancers: new Map(),
  groups: new Map(),
  unassigned: new Set(),
  instances: new Map(),
  vms: new Map(),
  hosts: new Map(),
  migrations: new Map(),
  migrationHosts: new Map(),
  addressHolders: new Map(),
  hostZones: new Map(),
});

export const groupOf = (state: Deployment, name: string): Group =>
  state.groups.get(name) ?? bug(`unknown group ${name}`);

export const instanceOf = (state: Deployment, id: string): Instance =>
  state.instances.get(id) ?? bug(`unknown instance ${id}`);

/** Whether the deployment has a VM on the host, or a migration to or from it. */
export const usesHost = ({ hosts, migrationHosts }: Deployment, host: string): boolean =>
  hosts.has(host) || migrationHosts.has(host);

export const labelOf = (instance: Instance): string => `${instance.group.name}/${instance.index}`;

export const vmsOf = ({ vm, next, standby, leaving }: Instance): Vm[] =>
  [vm, next, standby, ...leaving].filter((one) => one !== null);

/** Whether the VM has yet to become its instance's current VM. */
export const isSuccessor = (vm: Vm): boolean => vm === vm.instance.next || vm === vm.instance.standby;

export const awaitsSwap = (state: Deployment, { swap }: Group): boolean => swap === 'pending' && isRolling(state);

/** Whether the group is on its way to a blue/green swap, and not paused. */
export const isSwapping = (state: Deployment, group: Group): boolean => awaitsSwap(state, group) && !isPaused(state);

export const isServing = (instance: Instance): boolean => serves(instance.vm) || serves(instance.next);

/** The disk that may hold the instance's data. A first VM may write to its disk before its start is reported. */
const dataDiskOf = ({ disk, next }: Instance): string | undefined =>
  disk?.id ?? (next && everOrderedOn(next) ? next.disk?.id : undefined);

export const isProtected = (instance: Instance): boolean =>
  instance.group.spec.protectDisks === true && dataDiskOf(instance) !== undefined;

/** Whether the instance's pending disk comes from `attach-disk` or `restore-disk`, as opposed to a rollout. */
export const isAttachedByHand = ({ attach }: Instance): boolean =>
  attach !== null && (attach.kind === 'snapshot' || attach.byHand);

export const orphanToAttach = ({ attach }: Instance): DiskRef | undefined =>
  attach?.kind === 'orphan' ? attach.disk : undefined;

export const hasAffinity = ({ group }: Instance): boolean => group.spec.affinityGroups.length > 0;

/** Whether the instance has a VM, or is getting another after one that worked. */
export const hasVm = ({ vm, next, proven }: Instance): boolean => vm !== null || (proven !== null && next !== null);

/**
 * Whether the instance adds to its group's wanted count until it goes. The old instance of a move does not: the new one
 * is counted.
 */
export const countsAsOutgoing = (instance: Instance): boolean =>
  isOutgoing(instance) && shouldRun(instance) && !instance.movesTo;

/** Whether an instance that is being removed could still be kept, since it has its VM or its disk. */
export const canBeReinstated = (instance: Instance): boolean =>
  whyLeaving(instance) !== 'withdrawn' && !instance.movesTo && (hasVm(instance) || instance.disk !== null);

export const findInstance = (group: Group, idOrIndex: string): Instance | undefined => {
  const matches = [...group.instances].filter(({ id, index }) => id === idOrIndex || String(index) === idOrIndex);
  return matches.find((one) => !isRetiring(one)) ?? matches[0];
};

/** The instances that a command names. */
export function chosenBy(state: Deployment, target: { group: string; instance: string | null }): Instance[] {
  const group = groupOf(state, target.group);
  if (target.instance === null) return [...group.instances].filter((one) => !isRetiring(one));
  return [findInstance(group, target.instance) ?? bug(`unknown instance ${target.instance}`)];
}
