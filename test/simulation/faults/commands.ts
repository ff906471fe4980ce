import { BadInput, Refused, type StreamState } from '@billet/contracts';
import { deploymentView, instanceViews, type PreparedCommand } from '@billet/deployment';
import { diskViews, hostViews } from '@billet/fleet';
import type { Change, Maintenance } from '../../support/operator';
import type { World } from '../../support/world';
import { type Draft, type Edit, edited, FIRST_DRAFT, manifestFrom, operationsBetween, pick } from './drafts';
import { busyHost, type Faults } from './faults';
import type { Effect, Operation } from './operations';
import { configOf, type DeploymentName, HOSTS, type Settings } from './site';

/* What an operator does. A `group` or an `instance` counts round those that there are by then. */

type OnDeployment = { readonly name: DeploymentName; readonly force?: boolean } & (
  | { readonly step: 'deploy'; readonly edits: readonly Edit[]; readonly reattach?: boolean }
  | { readonly step: 'deploy the manifest before'; readonly reattach?: boolean }
  | { readonly step: 'rollback'; readonly revision?: number }
  | { readonly step: 'pause' | 'resume' | 'cancel' | 'delete-deployment' }
  | {
      readonly step:
        | 'scale'
        | 'resize'
        | 'stop'
        | 'start'
        | 'restart VMs'
        | 'recreate'
        | 'evict'
        | 'attach-disk'
        | 'take-snapshot'
        | 'restore-disk'
        | 'migrate'
        | 'cancel-migration';
      readonly group: number;
      readonly instance?: number;
    }
);

/** A command that has a plan. */
export type Order =
  | OnDeployment
  | {
      readonly step: 'drain';
      readonly host: number;
      readonly wholeZone?: boolean;
      readonly disks?: Maintenance['disks'];
      readonly live?: boolean;
      readonly force?: boolean;
    };

export type Command =
  | Order
  | { readonly step: 'preview'; readonly order: Order }
  | { readonly step: 'configure'; readonly settings: Settings }
  | { readonly step: 'cordon'; readonly host: number }
  | { readonly step: 'healing'; readonly on: boolean }
  | { readonly step: 'confirm' | 'uncordon' | 'consolidate' | 'rebalance' | 'forget a host' }
  | { readonly step: 'delete an orphan' | 'delete a snapshot' | 'repeat a command' };

const SETTINGS: Record<keyof Settings, Operation> = {
  quota: 'lowered quota',
  ratio: 'lowered ratio',
  subnets: 'changed subnet',
  smallRam: 'changed VM type',
  live: 'live migration',
};
const DRAIN_TIMEOUT_MS = 100_000;

/** Null: the command was refused, or made no sense by then. */
type Sending = () => Effect | null;

export class Commands {
  /** By deployment, the manifests that were accepted, oldest first. */
  private readonly drafts = new Map<DeploymentName, Draft[]>();
  private settings: Settings = {};
  private readonly sent: PreparedCommand[] = [];
  private previewed: Sending | null = null;

  constructor(
    private readonly world: World,
    private readonly faults: Faults,
  ) {}

  give(command: Command): Effect | null {
    try {
      return this.carryOut(command);
    } catch (error) {
      if (error instanceof BadInput || error instanceof Refused) return null;
      throw error;
    }
  }

  private carryOut(command: Command): Effect | null {
    const { world } = this;
    switch (command.step) {
      case 'preview':
        this.previewed = this.prepare(command.order, true);
        return null;
      case 'confirm': {
        const effect = this.previewed?.() ?? null;
        this.previewed = null;
        return effect && { ...effect, operations: [...effect.operations, 'confirmation'] };
      }
      case 'configure':
        return this.configure(command.settings);
      case 'cordon': {
        const host = busyHost(world, command.host);
        world.begin({ type: 'cordon', hosts: [host] });
        return this.effectOf(['cordon'], null, () =>
          hostViews(world.fleet).some(({ name, maintenance }) => name === host && maintenance !== null),
        );
      }
      case 'healing':
        world.sendToFleet({ type: 'healing', on: command.on, force: false });
        return command.on ? null : this.effectOf(['healing off'], null, () => !world.fleet.healing);
      case 'uncordon':
        world.begin({ type: 'uncordon', hosts: HOSTS.filter((name) => world.fleet.hosts.has(name)) });
        return this.effectOf(['uncordon'], null);
      case 'consolidate':
      case 'rebalance':
        world.begin({ type: command.step, timeoutMs: DRAIN_TIMEOUT_MS });
        return this.effectOf(['consolidate'], null);
      case 'forget a host': {
        const host = this.faults.fence();
        if (!host) return null;
        world.sendToFleet({ type: 'forget-host', host });
        return this.effectOf(['forget-host'], null, () => this.faults.isLost(host));
      }
      case 'delete an orphan': {
        const disk = this.orphan();
        if (disk) world.sendToFleet({ type: 'delete-disk', disk });
        return null;
      }
      case 'delete a snapshot': {
        const [snapshot] = world.fleet.snapshots.keys();
        if (snapshot) world.sendToFleet({ type: 'delete-snapshot', snapshot });
        return null;
      }
      case 'repeat a command':
        if (this.sent.length > 0) world.send(this.sent[this.sent.length >> 1]!);
        return null;
      default:
        return this.prepare(command, false)();
    }
  }

  /** With `confirmed`, the plan is made now, and the command carries its confirmation whenever it is sent. */
  private prepare(order: Order, confirmed: boolean): Sending {
    const { world } = this;
    const forced: Operation[] = order.force ? ['force'] : [];
    if (order.step === 'drain') {
      const { disks, force, live } = order;
      const host = busyHost(world, order.host);
      const where = order.wholeZone ? { zone: world.rehearsal.hosts.get(host)!.facts.az } : { hosts: [host] };
      const drain = { type: 'drain', ...where, disks, force, live } as const;
      const plan = confirmed ? world.forecastDrain(drain) : undefined;
      return () => {
        world.begin({ ...drain, timeoutMs: DRAIN_TIMEOUT_MS }, plan);
        return this.effectOf(['drain', ...forced], null);
      };
    }
    const { name } = order;
    const request = this.requestFor(order);
    if (!request) return () => null;
    const plan = confirmed ? world.forecast(request.prepared()) : undefined;
    return () => {
      if (request.type !== 'deploy' && !world.exists(name)) return null;
      const prepared = plan ? world.confirmed(request.prepared(), plan) : request.prepared();
      this.sent.push(prepared);
      world.send(prepared);
      const effect = this.effectOf([request.type, ...forced], name, this.whileHeldUp(name, request.type));
      return effect && { ...effect, operations: [...effect.operations, ...(request.accepted?.() ?? [])] };
    };
  }

  private requestFor(order: OnDeployment) {
    const { world } = this;
    const { name, force } = order;
    if (order.step === 'deploy' || order.step === 'deploy the manifest before') {
      const drafts = this.drafts.get(name) ?? [];
      const last = drafts.at(-1) ?? FIRST_DRAFT;
      const draft = order.step === 'deploy' ? order.edits.reduce(edited, last) : (drafts.at(-2) ?? last);
      const accepted = (): Operation[] => {
        this.drafts.set(name, [...drafts, draft]);
        return [...operationsBetween(last, draft), ...(order.reattach ? (['reattach'] as const) : [])];
      };
      const prepared = () => world.prepareDeploy(manifestFrom(name, draft), force, order.reattach);
      return { type: 'deploy' as const, prepared, accepted };
    }
    const change = world.exists(name) && this.changeFor(order);
    return change
      ? {
          type: (change.type.includes('migrat')
            ? 'evict'
            : change.type.replace('restore-disk', 'attach-disk')) as Operation,
          prepared: () => world.prepareChange(change, name),
        }
      : null;
  }

  private changeFor(order: OnDeployment): Change | null {
    const { step, name, ...fields } = order;
    const type = step === 'restart VMs' ? 'restart' : step;
    if (!('group' in order)) return { type, ...fields } as Change;
    const state = this.world.state(name);
    const group = pick(deploymentView(state).groups, order.group);
    const members = instanceViews(state).filter((one) => one.group === group);
    const instance = order.instance === undefined ? undefined : pick(members, order.instance)?.name.split('/')[1];
    const disk = type === 'attach-disk' ? this.orphan() : undefined;
    if (!group || (order.instance !== undefined && !instance) || (type === 'attach-disk' && !disk)) return null;
    if (!instance && (type === 'evict' || type === 'attach-disk')) return null;
    const snapshot = type === 'restore-disk' ? [...this.world.fleet.snapshots.keys()].at(-1) : undefined;
    if (type === 'restore-disk' && !snapshot) return null;
    return JSON.parse(JSON.stringify({ type, ...fields, group, instance, disk, snapshot }));
  }

  private configure(change: Settings): Effect | null {
    const wanted = { ...this.settings, ...change };
    const keys = (Object.keys(change) as (keyof Settings)[]).filter((key) => change[key] !== undefined);
    this.world.sendConfig(configOf(wanted));
    const stands = () => keys.some((key) => this.settings[key] === change[key]);
    const effect = this.effectOf(
      keys.map((key) => SETTINGS[key]),
      null,
      stands,
    );
    if (effect) this.settings = wanted;
    return effect;
  }

  private orphan() {
    return diskViews(this.world.fleet).findLast(({ orphaned_at: at }) => at !== null)?.id;
  }

  /** A pause or a cancellation lasts for as long as it holds the rollout up. */
  private whileHeldUp(name: DeploymentName, type: string) {
    if (type !== 'pause' && type !== 'cancel') return undefined;
    const statusOf = () => {
      const { rollout, revision } = deploymentView(this.world.state(name));
      return `${rollout} ${revision}`;
    };
    const status = statusOf();
    return () => statusOf() === status;
  }

  /** The effect of the command that was sent last. Unless `lasts` says otherwise, it lasts while its task runs. */
  private effectOf(operations: Operation[], deployment: DeploymentName | null, lasts?: () => boolean): Effect | null {
    const { world } = this;
    const id = world.logbook.acknowledged.at(-1)!;
    const taskOf = () => (deployment ? world.state(deployment) : (world.fleet as StreamState)).tasks.get(id)!;
    const { failure, firstVersion, lastVersion } = taskOf();
    if (failure && lastVersion === firstVersion + 1) return null;
    return { operations, deployment, lasts: lasts ?? (() => taskOf().endedAt === null) };
  }
}
