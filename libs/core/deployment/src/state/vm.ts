import type {
  Address,
  DiskWish,
  Forward,
  GroupSpec,
  HealthCheck,
  Launch,
  SpecSource,
  StaticIp,
  Why,
} from '@billet/contracts';
import type { Instance } from './state';
import { exitOf, orderOf, type Removal, type VmLife } from './vm-life';

/**
 * What a starting VM waits for.
 * - `boot`: to turn healthy. If health-signal still finds it starting after the deadline, it has failed.
 * - `verdict`: the same, past the deadline, while no health-signal answers.
 * - `signal`: a new signal, in a later boot. At the deadline it counts without one.
 * - `check`: to pass its health check, which has changed since the VM failed it.
 */
type Expected = 'boot' | 'verdict' | 'signal' | 'check';

/** The last verdict on a VM. A stopped VM counts as `starting`, since its next boot has to prove itself. */
export type VmHealth =
  /** `deadline` is the end of its watch time. Null: it has not started. */
  | {
      readonly status: 'starting';
      readonly reason: string | null;
      readonly deadline: number | null;
      readonly waitsFor: Expected;
    }
  | { readonly status: 'healthy' | 'failed'; readonly reason: string | null }
  /** `lost`: the scheduler has written its silent host off. */
  | { readonly status: 'unknown'; readonly reason: string | null; readonly host: 'silent' | 'lost' };

/** What a VM is made from, and how long it has to signal success. A null `signalMs`: it need not. */
export interface VmSpec {
  readonly launch: Launch;
  readonly signalMs: number | null;
}

/** A running VM's way to the health check and load balancer setting of the spec of `specRevision`. */
export type Reconfiguration =
  /** It has its old settings, and its host tries this check beside them. */
  | { readonly phase: 'trial'; readonly specRevision: number; readonly check: HealthCheck; readonly deadline: number }
  /** It has the new ones, and goes back to those of `before` unless it stays healthy. */
  | { readonly phase: 'watch'; readonly specRevision: number; readonly before: Launch; readonly until: number };

export interface Vm {
  readonly id: string;
  readonly instance: Instance;
  readonly why: Why;
  readonly specRevision: number;
  /** Where it is, and where its instance belonged when it was asked for. They differ if it had to spill. */
  az: string;
  seatAz: string;
  /** The zone that its host has moved to. A VM with a disk has none, since its instance moves with the host. */
  rezonedTo: string | null;
  readonly staticIps: readonly StaticIp[];
  readonly disk: DiskWish | null;
  readonly replaces: { readonly vm: string; readonly oldFirst: boolean } | null;
  readonly canary: boolean;
  /** The host that its instance is being evicted from, and whether the autoscaler asked for it. */
  readonly leaves: string | null;
  readonly autoscaled: boolean;
  launch: Launch;
  reconfiguration: Reconfiguration | null;
  readonly signalMs: number | null;
  /** The placement rules that its claim was last checked against, and how it breaks them. */
  rules: string;
  misplaced: string | null;

  life: VmLife;
  /** The stream's version when its host's orders for it last changed. */
  orderedAt: number;
  host: string | null;
  addresses: readonly Address[];
  boots: number;
  forwards: readonly Forward[];

  health: VmHealth;
  verdictOrder: number;
  /** The furthest that it has come. `proven`: healthy past the low end of its watch time, since it was last started. */
  reached: 'nothing' | 'start' | 'healthy' | 'proven';
  provenAt: number;
  startedAt: number;
  /** How long it took to turn healthy the first time, and the last boot in which it did. */
  firstBootMs: number;
  healthyBoot: number;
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

/** The VM counts toward its group's floor. */
export const serves = (vm: Vm | null): boolean => vm?.life.phase === 'running' && vm.health.status === 'healthy';

export const hasFailed = (vm: Vm | null): boolean => vm?.health.status === 'failed';

/** Its guest has powered itself off, or its process has died. */
export const hasCrashed = (vm: Vm | null): boolean => vm?.life.phase === 'crashed';

/** The VM's host has stopped answering. */
export const isUnknown = ({ health }: Vm): boolean => health.status === 'unknown';

export const isLost = ({ health }: Vm): boolean => health.status === 'unknown' && health.host === 'lost';

/** The guest was running when its host last reported. */
export const isUp = (vm: Vm | null | undefined): boolean =>
  vm != null && (vm.life.phase === 'running' || (vm.boots > 0 && exitOf(vm.life) !== null && !isDown(vm)));

/** The VM is known not to run, so its addresses and disk are free for a successor. */
export function isDown(vm: Vm): boolean {
  const life = vm.life.phase === 'stranded' ? vm.life.step : vm.life;
  return life.phase === 'deleting' ? life.wasOff : life.phase === 'created' || life.phase === 'stopped' || isGone(vm);
}

/** The VM is on its way to being off or gone, on a host that answers. */
export const isStopping = ({ life: { phase } }: Vm): boolean =>
  phase === 'draining' || phase === 'stopping' || phase === 'deleting';

export const isStranded = ({ life }: Vm): boolean => life.phase === 'stranded';

export const isGone = ({ life }: Vm): boolean => life.phase === 'gone' || life.phase === 'parked';

export const isParked = ({ life }: Vm): boolean => life.phase === 'parked';

export const isOrderedOn = (vm: Vm | null): boolean => vm !== null && orderOf(vm) === 'on';

/** Null unless the gate has cleared the VM to go for good. */
export function removalOf({ life }: Vm): Removal | null {
  const exit = exitOf(life);
  return exit?.kind === 'remove' ? exit : null;
}

export const createFailureOf = (vm: Vm): Removal['createFailure'] =>
  vm.life.phase === 'create-failed' ? vm.life.failure : (removalOf(vm)?.createFailure ?? null);

export const createFailed = (vm: Vm): boolean => createFailureOf(vm) !== null;

/** A drain has powered the VM off in place, or is doing so. */
export function isOffForDrain({ life }: Vm): boolean {
  const exit = exitOf(life);
  return exit?.kind === 'power-off' && exit.why === 'drain';
}

/** The VM has a static IP that its instance has had to give up. */
export const holdsFormerIp = ({ staticIps, instance }: Vm): boolean =>
  staticIps.some(({ ip }) => instance.staticIps.every((own) => own.ip !== ip));

/** No other VM may take its place until it is known to have stopped. */
export const isExclusive = ({ disk, staticIps, instance }: Vm): boolean =>
  disk !== null || staticIps.length > 0 || instance.group.spec.heal === 'after-fence';
