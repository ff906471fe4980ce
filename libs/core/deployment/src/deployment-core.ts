import {
  type BackendView,
  type BudgetView,
  type Core,
  type Decision,
  type DeploymentEvent,
  drain,
  type Notice,
  type Pace,
  type Task,
} from '@billet/contracts';
import { advance } from './reconcile/advance';
import { Agenda } from './reconcile/work-queue';
import { Autoscaler } from './reconcile/autoscaler';
import { Balancers, takeApplied } from './traffic/balancers';
import { swapIfReady } from './rollout/blue-green';
import { budgetViews } from './gate/budget';
import { beginRollback, carryOut } from './commands/commands';
import { DrainDuty } from './hosts/drains';
import { heardIn, stampWith } from './hosts/epoch';
import { openGate } from './gate/gate';
import type { Intent } from './commands/intents';
import { LostHosts } from './hosts/lost-hosts';
import { NameBook } from './traffic/dns-records';
import { takeAnswer, takeReport } from './hosts/observations';
import { Outbox } from './messaging/outbox';
import { endFinishedTasks, remainingFor } from './tasks/outcomes';
import { countToUpdate } from './tasks/progress';
import { newlyRezoned, takeRezonings } from './hosts/rezoned-hosts';
import { isPaused, isRollout } from './state/rollout-state';
import { seatGroups } from './reconcile/zone-assignment';
import type { Deployment } from './state/state';
import { type NewId, Turn } from './reconcile/context';
import { takeHostVerdicts, takeVerdicts } from './hosts/health-verdicts';
import { backendViews } from './views/views';

export type Broadcast = Notice<'hello' | 'hostVerdicts' | 'room' | 'bulletin' | 'balancerHello'>;

export type DeploymentInput =
  | Broadcast
  | Notice<'answer' | 'report' | 'verdicts' | 'applied' | 'load'>
  | { readonly kind: 'command'; readonly body: Intent };

/** Whether a notice that is broadcast to every deployment matters to this one. */
export function concerns(notice: Broadcast, state: Deployment): boolean {
  const { name, hosts, exists, healing, drains, bridged } = state;
  if (notice.kind === 'balancerHello') return true;
  if (notice.kind === 'bulletin') {
    const { body } = notice;
    if (
      drains.size > 0 ||
      body.drains.some(
        (one) => one.deployments.includes(name) || (one.task && one.hosts.some((host) => hosts.has(host))),
      )
    )
      return true;
    return (
      exists &&
      (body.healing !== healing ||
        body.writtenOff.some((host) => hosts.has(host.name)) ||
        newlyRezoned(state, body).length > 0)
    );
  }
  if (notice.kind === 'room') return exists;
  if (notice.kind === 'hello') return bridged || hosts.has(notice.body.host) || notice.body.deployments.includes(name);
  return (
    notice.body.silent.some((host) => hosts.has(host.name)) ||
    notice.body.heard.some(({ facts }) => hosts.has(facts.name))
  );
}

/** Compares what should be with what is, and takes every step that is safe now. */
function reconcile(turn: Turn): void {
  const { state, agenda } = turn;
  turn.ledger.cause = 'next step';
  agenda.ringAlarms(turn.now);
  const changedCourse = (): boolean => state.unseated.size > 0 || state.rollout.phase === 'failed';
  for (;;) {
    if (state.rollout.phase === 'failed') beginRollback(turn, state.rollout.task);
    if (state.unseated.size > 0) seatGroups(turn);
    for (const instance of agenda.dirty) {
      if (changedCourse()) break;
      advance(turn, instance);
    }
    if (changedCourse() || agenda.advancePhase()) continue;
    if (agenda.dirtyGroups.size === 0 && !endFinishedTasks(turn)) return;
    for (const group of drain(agenda.dirtyGroups)) {
      if (!group.dropped || group.instances.size > 0) {
        swapIfReady(turn, group);
        openGate(turn, group);
        // The gate stopped early because some instances changed, so the group is queued again behind them.
        if (agenda.dirty.size > 0) agenda.dirtyGroups.add(group);
      } else {
        turn.recordOnGroup(group, { type: 'GroupRemoved', group: group.name });
        agenda.forgetGroup(group);
      }
    }
  }
}

/** The conductor's decisions for one deployment. It keeps no script in progress, so it can start from any state. */
export class DeploymentCore implements Core<DeploymentInput, Decision<DeploymentEvent>> {
  private readonly agenda: Agenda;
  private readonly outbox: Outbox;
  private readonly names: NameBook;
  private readonly balancers = new Balancers();
  private readonly lostHosts = new LostHosts();
  private readonly duty = new DrainDuty();
  private readonly autoscaler = new Autoscaler();
  private listenedUntil: number | null = null;

  constructor(
    readonly state: Deployment,
    private readonly pace: Pace,
    private readonly newId: NewId,
    private readonly epoch = 0,
  ) {
    this.agenda = new Agenda(state);
    this.names = new NameBook(state, pace);
    this.outbox = new Outbox(state, this.agenda.backends, pace);
  }

  wakeAt(): number {
    return this.listenedUntil === null
      ? 0
      : Math.min(this.agenda.nextAlarm(), this.outbox.wakeAt(), this.names.wakeAt());
  }

  decide(inputs: readonly DeploymentInput[], now: number): Decision<DeploymentEvent> {
    // A core that starts with existing VMs may have missed reports about them, so deadlines get a grace period.
    this.listenedUntil ??= now + (this.state.vms.size > 0 ? this.pace.graceMs : 0);
    this.balancers.listenFrom(now);
    const turn = new Turn(this.state, this.agenda, this.outbox, this.balancers, now, this.newId, this.listenedUntil);
    const notices: Notice[] = [];
    // Commands come first, so that a decision too large for one commit never splits a task from its effect.
    for (const input of inputs) if (input.kind === 'command') this.take(turn, input, notices);
    for (const input of inputs) if (input.kind !== 'command') this.take(turn, heardIn(this.epoch, input), notices);
    reconcile(turn);
    if (this.autoscaler.review(turn)) reconcile(turn);
    return {
      events: turn.ledger.events,
      notices: stampWith(
        this.epoch,
        notices.concat(this.outbox.flush(now), this.duty.report(turn), this.names.flush(now)),
      ),
    };
  }

  get idle(): boolean {
    return this.outbox.idle;
  }

  budgets(): BudgetView[] {
    return budgetViews(this.state, this.agenda);
  }

  backends(now: number): BackendView[] {
    return backendViews(this.state, this.agenda.backends, this.balancers, now);
  }

  /** How many instances the task still has work on. */
  remaining(task: Task): number {
    const { state, agenda } = this;
    if (task.endedAt !== null) return 0;
    // A paused rollout's remaining instances are not on the work queue, so they are counted from the state.
    const held = isPaused(state) && isRollout(task) ? countToUpdate(state, state.instances.values()) : 0;
    return Math.max(held, remainingFor(state, agenda, task));
  }

  private take(turn: Turn, input: DeploymentInput, notices: Notice[]): void {
    const { ledger } = turn;
    switch (input.kind) {
      case 'command':
        ledger.cause = 'command';
        return carryOut(turn, input.body);
      case 'answer':
        ledger.cause = 'scheduler';
        return takeAnswer(turn, input.body);
      case 'room':
        return turn.agenda.offerRoom();
      case 'bulletin':
        ledger.cause = 'scheduler';
        if (!this.duty.take(turn, input.body)) return;
        takeRezonings(turn, input.body);
        return this.lostHosts.takeBulletin(turn, input.body);
      case 'balancerHello':
        return turn.agenda.backends.repeat();
      case 'applied':
        ledger.cause = `balancer ${input.body.balancer}`;
        return takeApplied(turn, input.body);
      case 'load':
        return this.autoscaler.take(turn, input.body);
      case 'hello':
        this.lostHosts.heard(input.body.host, turn.now);
        this.names.repeat();
        return turn.outbox.order(input.body.host);
      case 'report':
        ledger.cause = `host ${input.body.host}`;
        this.lostHosts.heard(input.body.host, turn.now);
        return takeReport(turn, input.body);
      case 'verdicts':
        ledger.cause = 'health-signal';
        return void notices.push(takeVerdicts(turn, input.body));
      case 'hostVerdicts':
        ledger.cause = 'health-signal';
        return takeHostVerdicts(turn, input.body);
    }
  }
}
