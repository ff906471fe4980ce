import {
  type Body,
  chunked,
  type Core,
  EMPTY_CLOUD_CONFIG,
  entry,
  groupBy,
  type HostFacts,
  LIMITS,
  type Notice,
  type Pace,
  type Report,
  type ReportChanges,
  type SentVerdict,
  takeAll,
  Ticker,
} from '@billet/contracts';
import { type Finding, judge } from './judge';

export type HealthInput = Notice<'heartbeat' | 'report' | 'reportChanges' | 'roll' | 'verdictsRecorded'>;

interface Judged {
  readonly deployment: string;
  verdict: SentVerdict;
}

interface Inventory {
  readonly run: string;
  readonly sequence: number;
  readonly vms: Map<string, Judged>;
}

interface WatchedHost {
  readonly name: string;
  facts: HostFacts | null;
  heardAt: number;
  /** When the scheduler last listed the host, or when the host was last announced because it was not listed. */
  listedAt: number;
  verdict: { readonly silent: boolean; order: number } | null;
  readonly inventories: Map<string, Inventory>;
  /** By deployment and VM, the watch deadlines for which a conductor has asked for a verdict. */
  readonly asked: Map<string, Map<string, number>>;
}

const STARTING: Finding = { health: 'starting', reason: null };

/** After this many intervals with no message from anyone, health-signal assumes that it is the one that is cut off. */
const CUT_OFF_BEATS = 5;
/** With more verdicts than this unconfirmed, the conductors are behind, and sending them all again would keep them so. */
const RESENDS_PER_BEAT = 4000;

/**
 * health-signal's decisions. It stores nothing: a new replica learns everything from the next heartbeats and reports.
 */
export class HealthCore implements Core<HealthInput, { notices: Notice[] }> {
  private readonly hosts = new Map<string, WatchedHost>();
  /** Verdicts that their owners have not confirmed, and those that are due to be sent now. */
  private readonly unrecordedVms = new Map<string, Judged>();
  private readonly unrecordedHosts = new Set<WatchedHost>();
  private readonly dueVms = new Set<Judged>();
  private readonly dueHosts = new Set<WatchedHost>();
  private readonly beat: Ticker;
  private readonly refresh: Ticker;
  private hostTimeoutMs = EMPTY_CLOUD_CONFIG.hostTimeoutMs;
  private lastOrder = 0;
  private lastInputAt = -Infinity;
  private listeningSince = Infinity;

  /** `watches` says which hosts are this replica's. */
  constructor(
    private readonly pace: Pace,
    private readonly watches: (host: string) => boolean = () => true,
  ) {
    this.beat = new Ticker(pace.resendMs);
    this.refresh = new Ticker(pace.refreshMs);
  }

  wakeAt(): number {
    return this.beat.next;
  }

  decide(inputs: readonly HealthInput[], now: number): { notices: Notice[] } {
    const cutOff = now - this.lastInputAt >= CUT_OFF_BEATS * this.pace.resendMs;
    if (cutOff) this.listeningSince = now;
    if (inputs.length > 0) this.lastInputAt = now;
    for (const input of inputs) {
      if (input.kind === 'heartbeat') this.takeHeartbeat(input.body, now);
      else if (input.kind === 'report' || input.kind === 'reportChanges') this.takeReport(input.body, now);
      else if (input.kind === 'roll') this.takeRoll(input.body, now);
      else this.takeRecorded(input.body, now);
    }
    if (this.beat.due(now)) this.sweep(now);
    return { notices: this.dueHosts.size + this.dueVms.size === 0 ? [] : this.hostNotices().concat(this.vmNotices()) };
  }

  /**
   * The order of a new verdict. It follows the clock, so it keeps rising across restarts, and it exceeds any order that
   * an owner reports.
   */
  private nextOrder(now: number, above = 0): number {
    return (this.lastOrder = Math.max(now, this.lastOrder + 1, above + 1));
  }

  private host(name: string, now: number): WatchedHost {
    return entry(this.hosts, name, () => ({
      name,
      facts: null,
      heardAt: now,
      listedAt: now,
      verdict: null,
      inventories: new Map(),
      asked: new Map(),
    }));
  }

  private setVerdict(host: WatchedHost, silent: boolean, now: number, above = 0): void {
    host.verdict = { silent, order: this.nextOrder(now, above) };
    this.unrecordedHosts.add(host);
    this.dueHosts.add(host);
    // A silent host's VMs are forgotten, so that they are judged afresh when it returns.
    if (silent) this.forgetVms(host);
  }

  private forgetVms(host: WatchedHost): void {
    for (const { vms } of host.inventories.values()) for (const vm of vms.keys()) this.unrecordedVms.delete(vm);
    host.inventories.clear();
    host.asked.clear();
  }

  private takeHeartbeat({ facts, leaving }: Body<'heartbeat'>, now: number): void {
    const host = this.host(facts.name, now);
    const sameFacts = host.facts === facts || JSON.stringify(host.facts) === JSON.stringify(facts);
    host.facts = facts;
    host.heardAt = now;
    if (!sameFacts || host.verdict?.silent !== leaving) this.setVerdict(host, leaving, now);
  }

  private takeReport(report: Report | ReportChanges, now: number): void {
    const { host: name, deployment, run, sequence, vms: observations } = report;
    const host = this.host(name, now);
    const before = host.inventories.get(deployment);
    if (host.verdict?.silent || (before?.run === run && before.sequence >= sequence)) return;
    const gone = 'gone' in report ? report.gone : null;
    const vms = (gone && before?.vms) ?? new Map<string, Judged>();
    const questions = host.asked.get(deployment);
    for (const observed of observations) {
      const { id: vm, boots } = observed;
      const asked = questions?.get(vm);
      questions?.delete(vm);
      const finding = judge(observed) ?? (asked === undefined ? null : STARTING);
      let judged = before?.vms.get(vm);
      const said = judged?.verdict;
      const changed = said?.health !== finding?.health || said?.reason !== finding?.reason || said?.boots !== boots;
      if (finding && (changed || asked !== undefined)) {
        const verdict = { vm, host: name, boots, ...finding, order: this.nextOrder(now) };
        judged = { deployment, verdict: asked === undefined ? verdict : { ...verdict, asked } };
        this.unrecordedVms.set(vm, judged);
        this.dueVms.add(judged);
      }
      if (judged) vms.set(vm, judged);
    }
    for (const vm of gone ?? []) vms.delete(vm);
    if (!gone) host.asked.delete(deployment);
    if (vms.size + observations.length > 0) host.inventories.set(deployment, { run, sequence, vms });
    else host.inventories.delete(deployment);
  }

  private takeRoll({ hostTimeoutMs, hosts }: Body<'roll'>, now: number): void {
    this.hostTimeoutMs = hostTimeoutMs;
    for (const { name, order } of hosts.filter((one) => this.watches(one.name))) {
      const host = this.host(name, now);
      host.listedAt = now;
      if (!host.verdict) continue;
      if (order > host.verdict.order) this.setVerdict(host, host.verdict.silent, now, order);
      else if (order === host.verdict.order) this.unrecordedHosts.delete(host);
      else this.unrecordedHosts.add(host);
    }
  }

  private takeRecorded({ deployment, vms, wanted = [] }: Body<'verdictsRecorded'>, now: number): void {
    for (const { vm, host, deadline } of wanted.filter((one) => this.watches(one.host)))
      entry(this.host(host, now).asked, deployment, () => new Map()).set(vm, deadline);
    for (const { vm, order } of vms) {
      const judged = this.unrecordedVms.get(vm);
      if (!judged || order < judged.verdict.order) continue;
      if (order === judged.verdict.order) this.unrecordedVms.delete(vm);
      else {
        judged.verdict = { ...judged.verdict, order: this.nextOrder(now, order) };
        this.dueVms.add(judged);
      }
    }
  }

  private sweep(now: number): void {
    const refresh = this.refresh.due(now);
    for (const host of this.hosts.values()) {
      if (!this.watches(host.name)) {
        this.forgetVms(host);
        for (const set of [this.unrecordedHosts, this.dueHosts]) set.delete(host);
        this.hosts.delete(host.name);
        continue;
      }
      // Silence is announced repeatedly, since conductors do not confirm it, and may get a VM placed there before they
      // have heard.
      if (host.verdict?.silent) this.dueHosts.add(host);
      else if (this.lastInputAt - Math.max(host.heardAt, this.listeningSince) > this.hostTimeoutMs)
        this.setVerdict(host, true, now);
      // A host that the scheduler does not list is announced again, since a scheduler restored from a backup may not
      // know of it.
      if (host.verdict && now - host.listedAt > this.pace.refreshMs) {
        host.listedAt = now;
        this.dueHosts.add(host);
      }
      if (!refresh) continue;
      for (const { vms } of host.inventories.values())
        for (const [vm, judged] of vms) this.unrecordedVms.set(vm, judged);
    }
    for (const host of this.unrecordedHosts) this.dueHosts.add(host);
    this.resendVerdicts();
  }

  /** Sends the unconfirmed verdicts that have waited longest. */
  private resendVerdicts(): void {
    const due: [string, Judged][] = [];
    for (const one of this.unrecordedVms) if (due.push(one) === RESENDS_PER_BEAT) break;
    for (const [vm, judged] of due) {
      this.unrecordedVms.delete(vm);
      this.unrecordedVms.set(vm, judged);
      this.dueVms.add(judged);
    }
  }

  private hostNotices(): Notice[] {
    return chunked(takeAll(this.dueHosts), LIMITS.batch).map((hosts) => ({
      kind: 'hostVerdicts',
      body: {
        heard: hosts.flatMap(({ facts, verdict }) =>
          facts && verdict?.silent === false ? { facts, order: verdict.order } : [],
        ),
        silent: hosts.flatMap(({ name, verdict }) => (verdict?.silent ? { name, order: verdict.order } : [])),
      },
    }));
  }

  private vmNotices(): Notice[] {
    return [...groupBy(takeAll(this.dueVms), (judged) => judged.deployment)].flatMap(([deployment, all]) =>
      chunked(all, LIMITS.batch).map((some): Notice => ({
        kind: 'verdicts',
        body: { deployment, verdicts: some.map(({ verdict }) => verdict) },
      })),
    );
  }
}
