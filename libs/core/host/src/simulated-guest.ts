import { type Forward, hashOf, type HealthCheck, type Signal, type Trial } from '@billet/contracts';
import type { VmPlan, VmState } from './vm';

/** `signals-once` is healthy, and signals on its first boot only, as a guest does whose user data cloud-init runs. */
export const GUEST_BEHAVIOURS = ['healthy', 'signals-failure', 'signals-once', 'silent', 'unhealthy'] as const;
type Behaviour = (typeof GUEST_BEHAVIOURS)[number];

/** How the guests of one simulated image behave. */
export interface GuestModel {
  readonly bootMs: number;
  /** How long the copy of a live migration takes. */
  readonly migrateMs?: number;
  readonly behaviour: Behaviour;
  /** What the guest prints on its console, and gives as the reason if it signals failure. */
  readonly says?: string;
  /** The ports that the guest listens on, and the HTTP paths that it serves there. If absent, it serves all. */
  readonly ports?: readonly number[];
  readonly paths?: readonly string[];
}

export type GuestHealth = 'healthy' | 'unhealthy';

const SUCCESS: Signal = { success: true, reason: '' };

/** What a guest signals once it has booted for the `boots`th time. */
export function signalOf({ behaviour, says }: GuestModel, boots: number): Signal | null {
  if (behaviour === 'signals-failure') return { success: false, reason: says || 'its simulated image is made to fail' };
  return behaviour === 'healthy' || (behaviour === 'signals-once' && boots === 1) ? SUCCESS : null;
}

/** An address that is reserved for documentation, so that it leads nowhere. */
const NOWHERE = '192.0.2.1';

/** Nothing listens in a simulated guest, so it lists only the ports that `billet endpoints` would show. */
function forwardsOf({ launch: { balancing }, trialCheck, addresses }: VmPlan): Forward[] {
  const ports = balancing ? new Set([balancing.port, trialCheck?.port ?? balancing.port]) : [];
  return Array.from(ports, (port) => ({ guest: port, address: addresses[0]?.ip ?? NOWHERE, port }));
}

/** One boot of a simulated guest: what its host would see of it at any time. */
export class SimulatedBoot {
  /** Null until the VM's orders have come. */
  private plan: VmPlan | null = null;
  /** The health that `billet simulate` has forced, in place of the image's behaviour. */
  private forced: GuestHealth | null = null;
  private trial: { readonly check: HealthCheck; readonly hash: string; passingSince: number | null } | null = null;

  constructor(
    readonly model: GuestModel,
    /** When the guest finishes booting. */
    readonly upAt: number,
  ) {}

  /**
   * Adopts a guest that was found running. Health that its image and its check do not explain must have been forced.
   */
  resume(plan: VmPlan, { guest }: VmState): void {
    if (this.plan || this.forced) return;
    const { check } = plan.launch;
    const failsCheck = check !== null && this.faultOf(check) !== null;
    if (guest === 'down' && !failsCheck) this.forced = 'unhealthy';
    else if (guest === 'up' && !this.well) this.forced = 'healthy';
  }

  follow(plan: VmPlan): void {
    this.plan = plan;
    const check = plan.trialCheck;
    const hash = check && hashOf(check);
    if (hash !== this.trial?.hash) this.trial = check && hash ? { check, hash, passingSince: null } : null;
  }

  force(health: GuestHealth): void {
    this.forced = health;
  }

  /** When the guest next changes by itself. */
  wakeAt(now: number): number {
    if (now < this.upAt) return this.upAt;
    return this.trialPassesAt > now ? this.trialPassesAt : Infinity;
  }

  observe(before: VmState, now: number): VmState {
    const { id, deployment, status, boots, hardware } = before;
    const diskSize = this.plan?.disk?.size;
    const booted = now >= this.upAt;
    const { guest, detail } = this.conditionAfter(before.guest, booted);
    const signal = before.signal ?? (booted ? signalOf({ ...this.model, behaviour: this.behaviour }, boots) : null);
    const forwards = this.plan ? forwardsOf(this.plan) : before.forwards;
    return {
      id,
      deployment,
      status,
      boots,
      guest,
      detail,
      forwards,
      signal,
      trial: this.observeTrial(booted, now),
      hardware,
      diskSize,
    };
  }

  /** The health to write to the journal for a guest in this state. Null while it is still booting. */
  journalHealth({ guest, detail, signal }: VmState): 'ready' | 'unhealthy' | null {
    if (guest === 'booting' && detail === null) return null;
    if (guest !== 'up' || signal?.success === false || !this.well) return 'unhealthy';
    return this.behaviour === 'silent' && this.plan?.awaitsSignal ? null : 'ready';
  }

  private get behaviour(): Behaviour {
    const { behaviour } = this.model;
    const imageIsBad = behaviour === 'unhealthy' || behaviour === 'signals-failure';
    return this.forced === 'unhealthy' || (this.forced && imageIsBad) ? this.forced : behaviour;
  }

  private get well(): boolean {
    return this.behaviour !== 'unhealthy' && this.behaviour !== 'signals-failure';
  }

  private get trialPassesAt(): number {
    if (!this.trial) return Infinity;
    const { check, passingSince } = this.trial;
    return (passingSince ?? Infinity) + (check.healthyAfter - 1) * check.intervalMs;
  }

  private conditionAfter(before: VmState['guest'], booted: boolean): Pick<VmState, 'guest' | 'detail'> {
    // Forced ill health shows even without a health check, since operators also force it on groups that have none.
    if (this.forced === 'unhealthy') return { guest: 'down', detail: 'the simulated guest is unhealthy' };
    if (!booted) return { guest: 'booting', detail: null };
    // As with a real guest, only a health check or a signal can reveal a bad image.
    const check = this.plan?.launch.check;
    const detail = check ? this.faultOf(check) : null;
    return { guest: detail === null ? 'up' : before === 'booting' ? 'booting' : 'down', detail };
  }

  private faultOf({ port, path }: HealthCheck): string | null {
    const { ports, paths } = this.model;
    if (this.behaviour === 'unhealthy') return 'the simulated guest fails its health check';
    if (ports && !ports.includes(port)) return `its health check on port ${port} gets no answer`;
    if (paths && path !== null && !paths.includes(path)) return `its health check on port ${port} answers 404`;
    return null;
  }

  private observeTrial(booted: boolean, now: number): Trial | undefined {
    const { trial } = this;
    if (!trial) return undefined;
    const detail = booted ? this.faultOf(trial.check) : null;
    trial.passingSince = booted && detail === null ? (trial.passingSince ?? now) : null;
    return { check: trial.hash, passed: now >= this.trialPassesAt, detail };
  }
}
