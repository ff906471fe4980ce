import { chunked, takeAll, LIMITS, Ticker, type Notice, type Pace, toggle } from '@billet/contracts';
import type { Backends } from '../traffic/backends';
import { HostOrders } from './host-orders';
import { askFor, hasOwnAsk, isUnanswered } from './messages';
import { type Deployment, type Instance, hasAffinity, vmsOf } from '../state/state';
import { verdictsWanted } from '../hosts/health-verdicts';
import type { Sightings } from '../migration/sightings';
import { hostsOf } from '../state/migration';
import { isGone, type Vm } from '../state/vm';

const isFirstAsk = ({ next, standby, attempts }: Instance): boolean =>
  (isUnanswered(standby) || (isUnanswered(next) && next.why === 'new')) && attempts.length === 0;

/**
 * How many busy instances the other services handle in one resend interval, at worst. Resending sooner would only add
 * to their backlog.
 */
const BACKLOG_PER_BEAT = 4000;

/**
 * The first resend is early, since a message may have been lost. Later ones are rarer, since a long wait is most likely
 * a boot.
 */
function isTimeToRepeat(beats: number, busy: number): boolean {
  const backlog = Math.floor(busy / BACKLOG_PER_BEAT);
  return beats % (4 + backlog) === 1 + backlog;
}

/**
 * Decides when to send asks and orders: at once when something changes, and again for as long as an answer is awaited.
 */
export class Outbox {
  private readonly asks = new Set<Instance>();
  private readonly returners = new Set<Instance>();
  /** The hosts that are to get their whole set, and those for which what has changed will do. */
  private readonly hosts = new Set<string>();
  private readonly changedHosts = new Set<string>();
  readonly orders: HostOrders;
  private readonly busy = new Set<Instance>();
  /** For each busy instance, the resend intervals since it last changed. */
  private readonly quiet = new Map<Instance, number>();
  private readonly beat: Ticker;
  private readonly refresh: Ticker;

  constructor(
    private readonly state: Deployment,
    private readonly backends: Backends,
    sightings: Sightings,
    pace: Pace,
  ) {
    this.orders = new HostOrders(state, sightings);
    this.beat = new Ticker(pace.resendMs);
    this.refresh = new Ticker(pace.refreshMs);
  }

  /** Whether no instance is waiting for another service. */
  get idle(): boolean {
    return this.busy.size === 0;
  }

  wakeAt(): number {
    return Math.min(
      this.busy.size > 0 ? this.beat.next : Infinity,
      this.state.hosts.size + this.state.migrationHosts.size > 0 ? this.refresh.next : Infinity,
    );
  }

  private hasAsk(instance: Instance): boolean {
    return isUnanswered(instance.standby) || instance.snapshots.taking !== null || hasOwnAsk(this.state, instance);
  }

  isReturning(disk: string): boolean {
    for (const { returning } of this.returners) if (returning.some((one) => one.disk === disk)) return true;
    return false;
  }

  note(instance: Instance, busy: boolean): void {
    toggle(this.returners, instance, instance.returning.length > 0);
    const asking = this.hasAsk(instance);
    toggle(this.asks, instance, asking);
    toggle(this.busy, instance, busy || asking);
    this.quiet.delete(instance);
    this.orders.note(instance);
  }

  forget(instance: Instance): void {
    for (const set of [this.asks, this.returners, this.busy, this.quiet]) set.delete(instance);
  }

  order(host: string): void {
    this.hosts.add(host);
  }

  orderChanged(vm: Vm, host: string): void {
    this.orders.noteVm(vm);
    this.changedHosts.add(host);
  }

  /** Sends again at once whatever is awaited. */
  repeatAll(): void {
    for (const instance of this.busy) this.repeatFor(instance);
  }

  orderAll(): void {
    for (const host of [...this.state.hosts.keys(), ...this.state.migrationHosts.keys()]) this.hosts.add(host);
    this.backends.repeat();
  }

  flush(now: number): Notice[] {
    if (this.refresh.due(now)) this.orderAll();
    if (this.beat.due(now)) this.repeat();
    const notices = this.asks.size > 0 ? this.askNotices(takeAll(this.asks)) : [];
    for (const host of takeAll(this.changedHosts)) if (!this.hosts.has(host)) notices.push(this.orders.changes(host));
    const hosts = takeAll(this.hosts);
    notices.push(...verdictsWanted(this.state, hosts, now));
    for (const host of hosts) notices.push(this.orders.whole(host));
    return notices.concat(this.backends.flush());
  }

  private askNotices(asking: readonly Instance[]): Notice[] {
    // Members of affinity groups go first, so that the scheduler sees them in one message and finds room for all.
    const first = asking.filter(isFirstAsk).sort((a, b) => Number(hasAffinity(b)) - Number(hasAffinity(a)));
    const asks = (instances: Instance[], together: boolean): Notice[] =>
      chunked(instances, LIMITS.batch).map((some) => ({ kind: 'ask', body: askFor(this.state, some, together) }));
    return asks(
      asking.filter((instance) => !isFirstAsk(instance)),
      false,
    ).concat(asks(first, true));
  }

  private repeat(): void {
    let repeated = false;
    for (const instance of this.busy) {
      const beats = this.quiet.get(instance) ?? 0;
      this.quiet.set(instance, beats + 1);
      if (!isTimeToRepeat(beats, this.busy.size)) continue;
      repeated = true;
      this.repeatFor(instance);
    }
    if (repeated && this.state.balancers.size > 0) this.backends.repeat();
  }

  private repeatFor(instance: Instance): void {
    if (this.hasAsk(instance)) this.asks.add(instance);
    // An agent answers a whole set with a whole report, so this also recovers changes that were lost, either way.
    for (const vm of vmsOf(instance)) if (vm.host !== null && !isGone(vm)) this.hosts.add(vm.host);
    for (const host of instance.migrations.flatMap(hostsOf)) this.hosts.add(host);
  }
}
