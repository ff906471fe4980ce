import type {
  Address,
  DiskRequest,
  Forward,
  GroupSpec,
  Hardware,
  HealthCheck,
  Launch,
  SpecSource,
  StaticIp,
  Why,
} from '@billet/contracts';
import type { MigrationTries } from './migration';
import type { Instance } from './state';
import { exitOf, orderOf, type Removal, type VmLife } from './vm-life';

/**
 * What a starting VM waits for:
 *  - `boot`: to turn healthy. If health-signal still finds it starting after the deadline, it has failed.
 *  - `verdict`: the same, past the deadline, while no health-signal answers.
 *  - `signal`: a new signal, in a later boot. At the deadline it counts as healthy without one.
 *  - `check`: to pass its health check, which has changed since the VM failed it.
 */
type Expected = 'boot' | 'verdict' | 'signal' | 'check';

/** The last verdict on a VM. A stopped VM counts as `starting`, since its next boot has to prove itself. */
export type VmHealth =
  /** `deadline` is the end of the VM's watch time, or null if it has not started. */
  | {
      readonly status: 'starting';
      readonly reason: string | null;
      readonly deadline: number | null;
      readonly waitsFor: Expected;
    }
  /** `paused`: its host's disk is full. The VM does not serve, and is left as it is until there is room. */
  | { readonly status: 'healthy' | 'failed' | 'paused'; readonly reason: string | null }
  /** `lost`: the scheduler has written its silent host off. `barred`: it has also barred it from the pool of the VM's disk. */
  | { readonly status: 'unknown'; readonly reason: string | null; readonly host: 'silent' | 'lost' | 'barred' };

/** What a VM is made from, and how long it has to signal success. `signalMs` is null if it need not signal. */
export interface VmSpec {
  readonly launch: Launch;
  readonly signalMs: number | null;
}

/** The steps by which a running VM gets the health check and load balancer setting of revision `specRevision`. */
export type Reconfiguration =
  /** The VM has its old settings, and its host tries this check beside them. */
  | { readonly phase: 'trial'; readonly specRevision: number; readonly check: HealthCheck; readonly deadline: number }
  /** The VM has the new settings, and goes back to those of `before` unless it stays healthy. */
  | { readonly phase: 'watch'; readonly specRevision: number; readonly before: Launch; readonly until: number };

/** Where a VM's ingress rules stand. A null hash means no rules. `unconfirmed` rules are waited for again in the next rollout. */
export type VmIngress =
  | { readonly phase: 'in-force'; readonly hash: string | null }
  | { readonly phase: 'ordered'; readonly hash: string | null; readonly deadline: number }
  | { readonly phase: 'unconfirmed'; readonly hash: string | null };

/** Most VMs have no rules, and share this. */
export const NO_INGRESS: VmIngress = { phase: 'in-force', hash: null };

/** The steps by which a running VM's persistent disk grows to `size`. After the last two, the VM is replaced instead. */
type DiskGrowth = { readonly size: number } & (
  | { readonly phase: 'claiming' }
  | { readonly phase: 'growing'; readonly deadline: number }
  | { readonly phase: 'refused' }
  | { readonly phase: 'timeout' }
);

export interface Vm {
  readonly id: string;
  readonly instance: Instance;
  readonly why: Why;
  readonly specRevision: number;
  /** The VM's zone, and its instance's zone when it was requested. They differ if that zone had no room. */
  az: string;
  assignedAz: string;
  /** The zone that the VM's host has moved to. Null for a VM with a local disk, since its instance moves with the host. */
  rezonedTo: string | null;
  readonly staticIps: readonly StaticIp[];
  disk: DiskRequest | null;
  growth: DiskGrowth | null;
  readonly replaces: { readonly vm: string; readonly oldFirst: boolean } | null;
  readonly canary: boolean;
  /** The host that the instance is being evicted from, and whether the autoscaler asked for the VM. */
  readonly leaves: string | null;
  readonly autoscaled: boolean;
  launch: Launch;
  reconfiguration: Reconfiguration | null;
  ingress: VmIngress;
  readonly signalMs: number | null;
  /** The hash of the placement rules that the claim was last checked against, and how it breaks them. */
  rules: string;
  misplaced: string | null;

  life: VmLife;
  /** The stream's version when the host's order for this VM last changed. */
  orderedAt: number;
  host: string | null;
  addresses: readonly Address[];
  boots: number;
  forwards: readonly Forward[];
  /** What the guest has booted on. Null if its host did not say, so that it cannot migrate. */
  hardware: Hardware | null;
  migrationTries: MigrationTries;

  health: VmHealth;
  verdictOrder: number;
  /**
   * The furthest that the VM has come. `proven`: healthy past the low end of its watch time, since it was last started.
   */
  reached: 'nothing' | 'start' | 'healthy' | 'proven';
  provenAt: number;
  startedAt: number;
  /** How long the VM took to turn healthy the first time, and the last boot in which it was healthy. */
  firstBootMs: number;
  healthyBoot: number;
  /** When the VM's last few crashes were noticed, oldest first. */
  crashTimes: readonly number[];
  /** In a blue/green update, a `green` VM gets no traffic until the swap, and a `superseded` one has had none since. */
  traffic: 'live' | 'green' | 'superseded';
}

export const vmSpecOf = ({ launch, update }: GroupSpec): VmSpec => ({ launch, signalMs: update.signalMs });

export function specFrom({ group, proven }: Instance, source: SpecSource): VmSpec | null {
  if (source === 'proven') return proven;
  const spec = source === 'current' ? group.spec : group.released;
  return spec && vmSpecOf(spec);
}

export const everOrderedOn = ({ reached }: Vm): boolean => reached !== 'nothing';

export const wasHealthy = ({ reached }: Vm): boolean => reached === 'healthy' || reached === 'proven';

export const isProven = (vm: Vm | null | undefined): boolean => vm?.reached === 'proven';

export const isGreen = (vm: Vm | null): boolean => vm?.traffic === 'green';

/** Whether the VM counts toward its group's floor. */
export const serves = (vm: Vm | null): boolean => vm?.life.phase === 'running' && vm.health.status === 'healthy';

export const hasFailed = (vm: Vm | null): boolean => vm?.health.status === 'failed';

/** Whether the guest has powered itself off, or its process has died. */
export const hasCrashed = (vm: Vm | null): boolean => vm?.life.phase === 'crashed';

/** Whether the VM's host has stopped answering. */
export const isUnknown = ({ health }: Vm): boolean => health.status === 'unknown';

export const isLost = ({ health }: Vm): boolean => health.status === 'unknown' && health.host !== 'silent';

export const isBarred = ({ health }: Vm): boolean => health.status === 'unknown' && health.host === 'barred';

/** Whether the guest was running when its host last reported. */
export const isUp = (vm: Vm | null | undefined): boolean =>
  vm != null && (vm.life.phase === 'running' || (vm.boots > 0 && exitOf(vm.life) !== null && !isDown(vm)));

/** Whether the VM is known not to run, so that its addresses and disk are free for a successor. */
export function isDown(vm: Vm): boolean {
  const life = vm.life.phase === 'stranded' ? vm.life.step : vm.life;
  return life.phase === 'deleting' ? life.wasOff : life.phase === 'created' || life.phase === 'stopped' || isGone(vm);
}

/** Whether the VM is on its way to being off or gone, on a host that answers. */
export const isStopping = ({ life: { phase } }: Vm): boolean =>
  phase === 'draining' || phase === 'stopping' || phase === 'deleting';

export const isGrowing = (vm: Vm | null): boolean =>
  vm?.growth?.phase === 'claiming' || vm?.growth?.phase === 'growing';

export const isStranded = ({ life }: Vm): boolean => life.phase === 'stranded';

export const isGone = ({ life }: Vm): boolean => life.phase === 'gone' || life.phase === 'parked';

export const isParked = ({ life }: Vm): boolean => life.phase === 'parked';

export const isOrderedOn = (vm: Vm | null): boolean => vm !== null && orderOf(vm) === 'on';

/** How the VM is being removed. Null unless the gate has cleared it to go for good. */
export function removalOf({ life }: Vm): Removal | null {
  const exit = exitOf(life);
  return exit?.kind === 'remove' ? exit : null;
}

export const createFailureOf = (vm: Vm): Removal['createFailure'] =>
  vm.life.phase === 'create-failed' ? vm.life.failure : (removalOf(vm)?.createFailure ?? null);

export const createFailed = (vm: Vm): boolean => createFailureOf(vm) !== null;

/** Whether a drain has powered the VM off in place, or is doing so. */
export function isOffForDrain({ life }: Vm): boolean {
  const exit = exitOf(life);
  return exit?.kind === 'power-off' && exit.why === 'drain';
}

/** Whether the VM has a static IP that its instance has had to give up. */
export const holdsFormerIp = ({ staticIps, instance }: Vm): boolean =>
  staticIps.some(({ ip }) => instance.staticIps.every((own) => own.ip !== ip));

/**
 * Whether the VM must be known to have stopped before another takes its place. That is not so for a pooled disk on a lost
 * host, since the scheduler bars the host before it gives the disk to another VM.
 */
export function isExclusive(vm: Vm): boolean {
  const { disk, staticIps, instance } = vm;
  return (
    (disk !== null && (disk.pool === undefined || !isLost(vm))) ||
    staticIps.length > 0 ||
    instance.group.spec.heal === 'after-fence'
  );
}
