import { bug, type DeploymentEvent, EventRecorder, PACE, type Pace, type Task } from '@billet/contracts';
import type { WorkQueue } from './work-queue';
import type { Balancers } from '../traffic/balancers';
import { drainBehind } from '../gate/evictions';
import { evolveDeployment } from '../state/evolve';
import { taskOn, taskOnOne } from '../tasks/task-scope';
import type { Outbox } from '../messaging/outbox';
import { type Deployment, type Group, type Instance, instanceOf, labelOf } from '../state/state';
import type { Sightings } from '../migration/sightings';
import type { MigrationEvent } from '../state/evolve-migration';
import type { VmEvent } from '../state/evolve-vm';
import { hostsOf, type Migration } from '../state/migration';
import type { Vm } from '../state/vm';
import { allows } from '../state/vm-life';

export type NewId = (kind: 'instance' | 'vm' | 'disk' | 'task' | 'migration' | 'snapshot') => string;

/** An event of a migration, less the migration's id. */
type Unnamed<Event> = Event extends MigrationEvent ? Omit<Event, 'migration'> : never;

/**
 * What one run of the reconciler works with. Recording an event through it evolves the state, and queues the instances
 * that the event affects.
 */
export class ReconcileContext {
  readonly recorder: EventRecorder<DeploymentEvent>;

  constructor(
    readonly state: Deployment,
    readonly workQueue: WorkQueue,
    readonly outbox: Outbox,
    readonly balancers: Balancers,
    readonly sightings: Sightings,
    readonly now: number,
    readonly newId: NewId,
    /**
     * No deadline counts as missed before this time, since a conductor that has just started may have missed the
     * answer.
     */
    private readonly listenedUntil: number,
    readonly pace: Pace = PACE,
  ) {
    this.recorder = new EventRecorder(now, 'conductor', (event) => evolveDeployment(state, event));
  }

  record(event: DeploymentEvent, task?: Pick<Task, 'id' | 'actor'>, about: string | null = null): void {
    this.recorder.record(event, task, about);
  }

  recordOnGroup(group: Group, event: DeploymentEvent, about: string | null = null): void {
    this.recorder.record(
      event,
      taskOn(this.state, group, ({ only }) => only === null),
      about,
    );
  }

  add(group: Group, event: Extract<DeploymentEvent, { type: 'InstanceAdded' }>): void {
    this.recordOnGroup(group, event, `${group.name}/${event.index}`);
    this.touch(instanceOf(this.state, event.instance));
  }

  recordOn(instance: Instance, event: DeploymentEvent): void {
    // In a move between zones the other instance is queued too, even if this event ends the move.
    const partner = instance.movesTo ?? instance.movesFrom;
    this.recorder.record(
      event,
      drainBehind(this.state, instance, event) ?? taskOnOne(this.state, instance),
      labelOf(instance),
    );
    if (partner) this.workQueue.touch(partner);
    if (event.type === 'InstanceRemoved') this.workQueue.forget(instance);
    else this.touch(instance);
  }

  /** Records an event that is no part of the work which open tasks have on the instance. */
  recordAside(instance: Instance, event: DeploymentEvent, task?: Task): void {
    this.recorder.record(event, task, labelOf(instance));
    this.touch(instance);
  }

  recordOnVm(vm: Vm, event: VmEvent): void {
    const { orderedAt, life } = vm;
    if (!allows(life, event.type)) bug(`${event.type} cannot happen to ${vm.id}, which is ${life.phase}`);
    this.recordOn(vm.instance, event);
    if (vm.host !== null && vm.orderedAt !== orderedAt) this.outbox.orderChanged(vm, vm.host);
  }

  /** Returns true, which its callers return in turn to say that they have acted. */
  recordOnMigration(migration: Migration, event: Unnamed<MigrationEvent>): true {
    const { instance } = migration.vm;
    this.recorder.record({ ...event, migration: migration.id }, migration.task, labelOf(instance));
    if (event.type !== 'MigrationStalled') this.sightings.nextStep(migration);
    this.touch(instance);
    for (const host of hostsOf(migration)) this.outbox.order(host);
    return true;
  }

  /** Whether the time `at` has come. If not, the instance is queued for that time. */
  reached(instance: Instance, at: number): boolean {
    if (this.now < at) this.workQueue.setTimer(instance, at);
    return this.now >= at;
  }

  overdue(instance: Instance, deadline: number | null, byMs = 0): boolean {
    return deadline !== null && this.reached(instance, Math.max(deadline, this.listenedUntil) + byMs);
  }

  private touch(instance: Instance): void {
    this.workQueue.touch(instance);
    const partner = instance.movesTo ?? instance.movesFrom;
    if (partner) this.workQueue.touch(partner);
  }
}
