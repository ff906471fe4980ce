import {
  type Body,
  canonical,
  type DrainTerms,
  entry,
  ifLocal,
  type InstanceFailure,
  type Notice,
  type Straggler,
} from '@billet/contracts';
import { floorFailure } from '../gate/budget';
import { isRetiring, isStopped, shouldRun } from '../state/instance-intent';
import { evictionOf } from '../gate/evictions';
import { goesLive, isLive, obstacleTo } from '../migration/obstacles';
import { answers } from '../migration/sightings';
import { hostsOf, isStalled, type Migration, silentHostOf } from '../state/migration';
import { migrationViews } from '../views/migrations';
import { labelOf, usesHost } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { isOrderedOn, isStopping, isStranded, serves, type Vm } from '../state/vm';
import { changeFor, evictionChange, needsSettings } from '../reconcile/desired-changes';

type StragglerState = Pick<Straggler, 'state' | 'failure'>;

const MOVING: StragglerState = { state: 'moving', failure: null };
const heldUp = (failure: InstanceFailure, forGood: boolean): StragglerState => ({
  state: forGood ? 'stuck' : 'waiting',
  failure,
});

function stragglerStateOf(
  { state, workQueue }: ReconcileContext,
  vm: Vm,
  host: string,
  { disks }: DrainTerms,
): StragglerState {
  const { instance } = vm;
  const { failure, evictionBlock: block } = instance;
  const facts = { instance: labelOf(instance), host };
  if (isStranded(vm)) return heldUp({ code: 'host-silent', ...facts, host: silentHostOf(vm) }, true);
  if (vm !== instance.vm || instance.next || isStopping(vm) || !instance.migrations.every(isStalled)) return MOVING;
  const off = !isOrderedOn(vm);
  if (ifLocal(vm.disk) && off && disks === 'in-place') return { state: 'resting', failure: null };
  if (failure) return heldUp(failure, instance.retryAt === null);
  if (isRetiring(instance)) return MOVING;
  const stopped = isStopped(instance);
  const eviction = evictionOf(state, instance) ?? undefined;
  const boots = isOrderedOn(vm) && vm.health.status === 'starting' && vm.hardware !== null;
  const live = isLive(state, instance, eviction);
  // A VM that is booting, or that a rollout is replacing, may yet migrate.
  const mayMigrate =
    live && !stopped && (goesLive(state, vm, eviction) || boots || block !== null || changeFor(state, vm) !== null);
  if (ifLocal(vm.disk) && !mayMigrate && (disks === 'block' || (stopped && off))) {
    const obstacle = live ? obstacleTo(vm) : null;
    return heldUp({ code: 'has-disk', ...facts, stopped, ...(obstacle && { obstacle }) }, true);
  }
  if (block) {
    const { failure: why } = block;
    return heldUp(
      why,
      why.code === 'host-silent' ||
        why.code === 'not-migrated' ||
        (why.code === 'unplaced' && why.refusal.code === 'strict-group'),
    );
  }
  if (changeFor(state, vm) || vm.reconfiguration || (serves(vm) && needsSettings(state, vm)))
    return { state: 'rollout', failure: null };
  const desired = evictionChange(state, vm);
  const groupIndex = workQueue.groupIndex(instance.group);
  if (!desired || !serves(vm) || groupIndex.queue.laneOf(instance) !== 'drain') return MOVING;
  const floor = floorFailure(state, groupIndex, instance, desired);
  return heldUp(floor, floor.retryAfterSeconds === null && floor.noSurge !== 'no-room');
}

const awaitedHost = ({ sightings }: ReconcileContext, migration: Migration): string =>
  hostsOf(migration).find((host) => !answers(sightings.statusOf(migration, host))) ?? migration.from;

function stragglersOf(context: ReconcileContext): Straggler[] {
  const { state, workQueue } = context;
  const stragglers = new Map<string, Straggler>();
  const note = (label: string, host: string, stragglerState: StragglerState): unknown =>
    stragglers.set(`${label} ${host}`, { instance: `${state.name}/${label}`, host, ...stragglerState });
  // A drain is not over until what it moved is healthy again.
  for (const instance of workQueue.displaced) {
    const { displacedFrom: host, failure } = instance;
    if (!host || !state.drains.get(host)?.task || !shouldRun(instance)) continue;
    if (failure) note(labelOf(instance), host, heldUp(failure, true));
    else if (workQueue.groupIndex(instance.group).unsettled.has(instance)) note(labelOf(instance), host, MOVING);
  }
  for (const migration of state.migrations.values()) {
    const instance = labelOf(migration.vm.instance);
    for (const host of hostsOf(migration).filter((one) => state.drains.get(one)?.task))
      note(
        instance,
        host,
        isStalled(migration)
          ? heldUp({ code: 'host-silent', instance, host: awaitedHost(context, migration) }, true)
          : MOVING,
      );
  }
  for (const [host, terms] of state.drains)
    for (const vm of (terms.task && state.hosts.get(host)) || [])
      if (terms.only?.includes(vm.id) ?? true)
        note(labelOf(vm.instance), host, stragglerStateOf(context, vm, host, terms));
  return [...stragglers.values()];
}

/**
 * A deployment's part in drains. It takes their terms from the scheduler's bulletin, and reports what it still has on
 * their hosts.
 */
export class DrainReporter {
  private bulletin = 0;
  private asked = false;
  private due = false;

  /** Returns false if a newer bulletin has already been taken. */
  take(context: ReconcileContext, { version, drains }: Body<'bulletin'>): boolean {
    const { state, workQueue } = context;
    if (version < this.bulletin) return false;
    this.bulletin = version;
    this.asked = this.due = drains.some(({ deployments }) => deployments.includes(state.name));
    const wanted = new Map<string, DrainTerms>();
    for (const { hosts, deployments, ...terms } of drains)
      for (const host of hosts) if (usesHost(state, host) || state.drains.has(host)) wanted.set(host, terms);

    const left = [...state.drains.keys()].filter((host) => !wanted.has(host));
    if (left.length > 0) context.record({ type: 'DrainLeft', hosts: left });
    const joined = new Map<DrainTerms, string[]>();
    for (const [host, terms] of wanted)
      if (canonical(terms) !== canonical(state.drains.get(host))) entry(joined, terms, () => []).push(host);
    for (const [terms, hosts] of joined)
      context.record(
        { type: 'DrainJoined', hosts, terms },
        terms.task === null ? undefined : { id: terms.task, actor: terms.actor },
      );
    for (const host of [...left, ...[...joined.values()].flat()])
      for (const { instance } of state.hosts.get(host) ?? []) workQueue.touch(instance);
    // An instance whose disk is being moved may have no VM on any host just now.
    if (left.length + joined.size > 0) for (const instance of workQueue.displaced) workQueue.touch(instance);
    return true;
  }

  /**
   * The drain status. It answers each bulletin, and is also sent as soon as nothing is moving, so that a drain ends
   * promptly.
   */
  report(context: ReconcileContext): Notice[] {
    const { state, recorder, outbox } = context;
    if (!this.due && !(recorder.events.length > 0 && outbox.idle && (this.asked || state.drains.size > 0))) return [];
    this.due = false;
    const body = {
      deployment: state.name,
      bulletin: this.bulletin,
      version: state.version,
      stragglers: stragglersOf(context),
      ...(state.migrations.size > 0 && { migrations: migrationViews(state, context.sightings) }),
    };
    return [{ kind: 'drainStatus', body }];
  }
}
