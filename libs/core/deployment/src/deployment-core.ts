import {
  type BackendView,
  type BudgetView,
  type Core,
  type Decision,
  type DeploymentEvent,
  takeAll,
  type MigrationView,
  type Notice,
  type Pace,
  type Task,
} from '@billet/contracts';
import { advance } from './reconcile/advance';
import { WorkQueue } from './reconcile/work-queue';
import { Autoscaler } from './reconcile/autoscaler';
import { Balancers, takeApplied } from './traffic/balancers';
import { swapIfReady } from './rollout/blue-green';
import { budgetViews } from './gate/budget';
import { beginRollback, applyCommand } from './commands/commands';
import { DrainReporter } from './hosts/drains';
import { inEpoch, stampWith } from './hosts/epoch';
import { openGate } from './gate/gate';
import type { PreparedCommand } from './commands/prepared';
import { LostHosts } from './hosts/lost-hosts';
import { DnsRecords } from './traffic/dns-records';
import { takeAnswer, takeReport, takeReportChanges } from './hosts/observations';
import { Outbox } from './messaging/outbox';
import { endFinishedTasks, remainingFor } from './tasks/outcomes';
import { countToUpdate } from './tasks/progress';
import { newlyRezoned, takeRezonings } from './hosts/rezoned-hosts';
import { isPaused, isRollout } from './state/rollout-state';
import { assignZones } from './reconcile/zone-assignment';
import { changesSettings, takeSettings } from './migration/settings';
import { Sightings } from './migration/sightings';
import { migrationViews } from './views/migrations';
import { type Deployment, usesHost } from './state/state';
import { type NewId, ReconcileContext } from './reconcile/context';
import { takeHostVerdicts, takeVerdicts } from './hosts/health-verdicts';
import { backendViews } from './views/views';

export type Broadcast = Notice<'hello' | 'hostVerdicts' | 'room' | 'bulletin' | 'balancerHello' | 'resendWanted'>;

export type DeploymentInput =
  | Broadcast
  | Notice<'answer' | 'report' | 'reportChanges' | 'verdicts' | 'applied' | 'load'>
  | { readonly kind: 'command'; readonly body: PreparedCommand };

/** Whether a notice that is broadcast to every deployment matters to this one. */
export function concerns(notice: Broadcast, state: Deployment): boolean {
  const { name, exists, healing, drains, bridged } = state;
  const uses = (host: string): boolean => usesHost(state, host);
  if (notice.kind === 'balancerHello') return true;
  if (notice.kind === 'bulletin') {
    const { body } = notice;
    if (
      drains.size > 0 ||
      body.drains.some((one) => one.deployments.includes(name) || (one.task && one.hosts.some(uses)))
    )
      return true;
    return (
      exists &&
      (body.healing !== healing ||
        changesSettings(state, body.migration) ||
        body.writtenOff.some((host) => uses(host.name)) ||
        newlyRezoned(state, body).length > 0)
    );
  }
  if (notice.kind === 'room' || notice.kind === 'resendWanted') return exists;
  if (notice.kind === 'hello') return bridged || uses(notice.body.host) || notice.body.deployments.includes(name);
  return notice.body.silent.some((host) => uses(host.name)) || notice.body.heard.some(({ facts }) => uses(facts.name));
}

/** Compares what should be with what is, and takes every step that is safe now. */
function reconcile(context: ReconcileContext): void {
  const { state, workQueue } = context;
  context.recorder.cause = 'next step';
  workQueue.fireTimers(context.now);
  const changedCourse = (): boolean => state.unassigned.size > 0 || state.rollout.phase === 'failed';
  for (;;) {
    if (state.rollout.phase === 'failed') beginRollback(context, state.rollout.task);
    if (state.unassigned.size > 0) assignZones(context);
    for (const instance of workQueue.dirty) {
      if (changedCourse()) break;
      advance(context, instance);
    }
    if (changedCourse() || workQueue.advancePhase()) continue;
    if (workQueue.dirtyGroups.size === 0 && !endFinishedTasks(context)) return;
    for (const group of takeAll(workQueue.dirtyGroups)) {
      if (!group.dropped || group.instances.size > 0) {
        swapIfReady(context, group);
        openGate(context, group);
        // The gate stopped early because some instances changed, so the group is queued again behind them.
        if (workQueue.dirty.size > 0) workQueue.dirtyGroups.add(group);
      } else {
        context.recordOnGroup(group, { type: 'GroupRemoved', group: group.name });
        workQueue.forgetGroup(group);
      }
    }
  }
}

/** The conductor's decisions for one deployment. It keeps no script in progress, so it can start from any state. */
export class DeploymentCore implements Core<DeploymentInput, Decision<DeploymentEvent>> {
  private readonly workQueue: WorkQueue;
  private readonly outbox: Outbox;
  private readonly dnsRecords: DnsRecords;
  private readonly balancers = new Balancers();
  private readonly sightings = new Sightings();
  private readonly lostHosts = new LostHosts();
  private readonly drains = new DrainReporter();
  private readonly autoscaler = new Autoscaler();
  private listenedUntil: number | null = null;

  constructor(
    readonly state: Deployment,
    private readonly pace: Pace,
    private readonly newId: NewId,
    private readonly epoch = 0,
  ) {
    this.workQueue = new WorkQueue(state);
    this.dnsRecords = new DnsRecords(state, pace);
    this.outbox = new Outbox(state, this.workQueue.backends, this.sightings, pace);
  }

  wakeAt(): number {
    return this.listenedUntil === null
      ? 0
      : Math.min(this.workQueue.nextTimer(), this.outbox.wakeAt(), this.dnsRecords.wakeAt());
  }

  decide(inputs: readonly DeploymentInput[], now: number): Decision<DeploymentEvent> {
    // A core that starts with existing VMs may have missed reports about them, so deadlines get a grace period.
    this.listenedUntil ??= now + (this.state.vms.size > 0 ? this.pace.graceMs : 0);
    this.balancers.listenFrom(now);
    const context = new ReconcileContext(
      this.state,
      this.workQueue,
      this.outbox,
      this.balancers,
      this.sightings,
      now,
      this.newId,
      this.listenedUntil,
      this.pace,
    );
    const notices: Notice[] = [];
    // Commands come first, so that a decision too large for one commit never splits a task from its effect.
    for (const input of inputs) if (input.kind === 'command') this.take(context, input, notices);
    for (const input of inputs) if (input.kind !== 'command') this.take(context, inEpoch(this.epoch, input), notices);
    reconcile(context);
    if (this.autoscaler.review(context)) reconcile(context);
    return {
      events: context.recorder.events,
      notices: stampWith(
        this.epoch,
        notices.concat(this.outbox.flush(now), this.drains.report(context), this.dnsRecords.flush(now)),
      ),
    };
  }

  get idle(): boolean {
    return this.outbox.idle;
  }

  budgets(): BudgetView[] {
    return budgetViews(this.state, this.workQueue);
  }

  backends(now: number): BackendView[] {
    return backendViews(this.state, this.workQueue.backends, this.balancers, now);
  }

  /** The live migrations that are under way: all, or those of one task. */
  migrations(task?: Task): MigrationView[] {
    return migrationViews(this.state, this.sightings).filter((one) => !task || one.task === task.id);
  }

  /** How many instances the task still has work on. */
  remaining(task: Task): number {
    const { state, workQueue } = this;
    if (task.endedAt !== null) return 0;
    // A paused rollout's remaining instances are not on the work queue, so they are counted from the state.
    const held = isPaused(state) && isRollout(task) ? countToUpdate(state, state.instances.values()) : 0;
    return Math.max(held, remainingFor(state, workQueue, task));
  }

  private take(context: ReconcileContext, input: DeploymentInput, notices: Notice[]): void {
    const { recorder } = context;
    switch (input.kind) {
      case 'command':
        recorder.cause = 'command';
        return applyCommand(context, input.body);
      case 'answer':
        recorder.cause = 'scheduler';
        return takeAnswer(context, input.body);
      case 'room':
        return context.workQueue.offerRoom();
      case 'resendWanted':
        return context.outbox.repeatAll();
      case 'bulletin':
        recorder.cause = 'scheduler';
        if (!this.drains.take(context, input.body)) return;
        takeSettings(context, input.body.migration);
        takeRezonings(context, input.body);
        return this.lostHosts.takeBulletin(context, input.body);
      case 'balancerHello':
        return context.workQueue.backends.repeat();
      case 'applied':
        recorder.cause = `balancer ${input.body.balancer}`;
        return takeApplied(context, input.body);
      case 'load':
        return this.autoscaler.take(context, input.body);
      case 'hello':
        this.lostHosts.heard(input.body.host, context.now);
        this.dnsRecords.repeat();
        context.outbox.orders.heard(input.body.host, false);
        return context.outbox.order(input.body.host);
      case 'report':
      case 'reportChanges':
        recorder.cause = `host ${input.body.host}`;
        this.lostHosts.heard(input.body.host, context.now);
        return input.kind === 'report' ? takeReport(context, input.body) : takeReportChanges(context, input.body);
      case 'verdicts':
        recorder.cause = 'health-signal';
        return void notices.push(takeVerdicts(context, input.body));
      case 'hostVerdicts':
        recorder.cause = 'health-signal';
        return takeHostVerdicts(context, input.body);
    }
  }
}
