import { LRUCache } from 'lru-cache';
import {
  BadInput,
  type Bar,
  fleetCommandSchema,
  type FleetPlan,
  removalCommandSchema,
  Refused,
  type DeploymentEvent,
  deploymentCommandSchema,
  describeCommand,
  entry,
  hashOf,
  type HostFacts,
  imageName,
  PACE,
  readDeploymentEvent,
  readFleetEvent,
  type SimulatedFault,
  type StreamState,
  type Query,
} from '@billet/contracts';
import {
  deploymentOf,
  deploymentView,
  emptyDeployment,
  evolveDeployment,
  instanceViews,
  migratableVms,
  type PreparedCommand,
  revisionViews,
  isHalted,
} from '@billet/deployment';
import {
  copyOfFleet,
  diskViews,
  emptyFleet,
  evolveFleet,
  FleetCore,
  hostViews,
  planConsolidation,
  planRebalancing,
  snapshotViews,
} from '@billet/fleet';
import { HealthCore } from '@billet/health';
import { type JournalEntry, SimulatedMachine } from '@billet/host';
import { type Document, loadDocument, readCloudConfig, readFleetFile, readManifest, resized } from '@billet/manifest';
import { describeFailure } from '@billet/narration';
import {
  confirmationOf,
  type Forecast,
  forecast,
  forecastFleet,
  isBeingDrained,
  refusalIfStale,
  Rehearsal,
  type RehearsalOptions,
  remediesFor,
  whatIf,
} from '@billet/rehearsal';
import type { Request, WrittenManifest } from '../checker';
import { cloudConfig, fileOf, fleet } from './fixtures';
import { Logbook } from './logbook';
import type { Change, DeployOptions, Maintenance, Operator, Outcome, Started } from './operator';
import { SimulatedStream } from './simulated-stream';

const TEN_MINUTES = 600_000;
/** How long the others take to tell a restarted service what it missed. */
export const CATCH_UP_MS = 3 * PACE.resendMs;
/** Many worlds are given the same few files, and parsing them would take a tenth of a simulation's time. */
const documents = new LRUCache<string, Document>({
  max: 500,
  memoMethod: (text) => loadDocument({ file: { ...fileOf({}), text } }),
});
const documentOf = (value: object) => documents.memo(fileOf(value).text);

const started = (outcome: () => Outcome): Started => ({ outcome: async () => outcome() });

/** A command that is rejected before it reaches the core fails at once, with no task. */
function unlessRejected(send: () => () => Outcome): () => Outcome {
  try {
    return send();
  } catch (error) {
    if (error instanceof BadInput || error instanceof Refused) return () => ({ ok: false, error: error.message });
    throw error;
  }
}

/** A whole cluster on the virtual clock. */
export class World implements Operator {
  readonly rehearsal: Rehearsal;
  readonly entries: JournalEntry[] = [];
  readonly fleetLog = new SimulatedStream('fleet', readFleetEvent);
  private readonly logs = new Map<string, SimulatedStream<DeploymentEvent>>();
  readonly logbook = new Logbook();
  /** Hosts that have lost their network. */
  private readonly cutOff = new Set<string>();
  private readonly texts = new Map<string | null, string>();
  /** Ceph's blocklist, over time. */
  readonly bars: { host: string; from: number; until: number }[] = [];
  /** Until when Ceph, and the backup store, do not answer. */
  readonly downUntil = { ceph: 0, 'the backup store': 0 };
  private commands = 0;

  constructor(
    fleetFile: object = fleet(),
    private readonly options: Pick<RehearsalOptions, 'network' | 'isCutOff'> & { blindMs?: number } = {},
  ) {
    const { hosts, images } = readFleetFile(documentOf(fleetFile));
    this.rehearsal = new Rehearsal({
      now: Date.UTC(2031, 0, 1),
      name: 'test',
      pace: PACE,
      fleet: emptyFleet(),
      network: options.network,
      isCutOff: (node) => this.cutOff.has(node) || (options.isCutOff?.(node) ?? false),
      doBar: (bar) => this.changeBar(bar),
      doChore: () => (this.now < this.downUntil['the backup store'] ? 'the backup store failed' : null),
      onFleetEvents: (events, by) => this.fleetLog.append(by.core.state, events) || this.restartScheduler(by),
      onDeploymentEvents: (name, events, by) =>
        this.log(name).append(by.core.state, events) || this.restartConductor(name, by),
    });
    const guestOf = (name: string) => images.find(({ image }) => imageName(image) === name)!.guest;
    const journal = (one: JournalEntry) => this.entries.push(one);
    for (const { facts, failCreate, hangsOn } of hosts) {
      this.rehearsal.addHost(
        facts,
        new SimulatedMachine({ host: facts.name, failCreate, hangsOn, guestOf, journal, links: this.rehearsal.links }),
      );
      if (hangsOn) this.logbook.disturb('hanging', facts.name, this.now);
    }
    for (const { image } of images)
      this.rehearsal.scheduler.give({
        kind: 'command',
        body: { ...this.head({ type: 'register-image', ...image }), type: 'register-image', image },
      });
    this.until(() => this.fleet.hosts.size === hosts.length);
  }

  static async with(fleetFile?: object, config: object = cloudConfig(), options?: World['options']) {
    const world = new World(fleetFile, options);
    const { ok, error } = await world.configure(config);
    if (!ok) throw new Error(error);
    return world;
  }

  get fleet() {
    return this.rehearsal.scheduler.core.state;
  }

  get catalog() {
    return { cloudConfig: this.fleet.config, images: this.fleet.images };
  }

  get mobility() {
    const cores = Array.from(this.rehearsal.conductors.values(), ({ core }) => core);
    return {
      immovable: cores.flatMap((core) => core.budgets().filter(({ never }) => never)),
      migratable: cores.flatMap(({ state }) => migratableVms(state)),
    };
  }

  get now() {
    return this.rehearsal.clock.now;
  }

  state(name = 'shop') {
    return this.rehearsal.conductor(name).core.state;
  }

  exists(name: string) {
    const last = this.events(name).findLast(({ type }) => type === 'RevisionDeclared' || type === 'DeploymentDeleted');
    return last?.type === 'RevisionDeclared';
  }

  log(name: string) {
    return entry(this.logs, name, () => new SimulatedStream(name, readDeploymentEvent));
  }

  events(name = 'shop') {
    return this.log(name).events;
  }

  get fleetEvents() {
    return this.fleetLog.events;
  }

  get deploymentEvents() {
    return new Map(Array.from(this.logs, ([name, { events }]) => [name, events]));
  }

  pass(ms: number) {
    this.rehearsal.clock.runUntil(() => false, this.now + ms);
  }

  until(done: () => boolean, ms = TEN_MINUTES) {
    if (!this.rehearsal.clock.runUntil(done, this.now + ms))
      throw new Error(`still waiting after ${ms} ms for ${done.toString()}`);
  }

  storedState(name: string) {
    return this.log(name).replay(emptyDeployment(name), evolveDeployment);
  }

  storedFleet() {
    return this.fleetLog.replay(emptyFleet(), evolveFleet);
  }

  restartConductor(name = 'shop', conductor = this.rehearsal.conductor(name)) {
    this.logbook.disturb('unreachable', null, this.now, this.now + CATCH_UP_MS);
    conductor.kill();
    conductor.revive(this.rehearsal.coreFor(this.storedState(name)));
  }

  /** It dies once so many more events are stored, in the middle of a decision if need be. Returns how many were left. */
  crashConductorAfter(events: number, name = 'shop') {
    return this.log(name).crashAfter(events);
  }

  restartScheduler(scheduler = this.rehearsal.scheduler) {
    this.logbook.disturb('unreachable', null, this.now, this.now + CATCH_UP_MS);
    scheduler.kill();
    scheduler.revive(new FleetCore(this.storedFleet(), PACE));
  }

  restartHealthSignal() {
    // It calls no host silent until it has listened for a whole timeout.
    this.logbook.disturb('unreachable', null, this.now, this.now + this.fleet.config!.hostTimeoutMs + CATCH_UP_MS);
    this.rehearsal.health.kill();
    this.rehearsal.health.revive(new HealthCore(PACE));
  }

  prepareDeploy(manifest: object, force = false, reattach = false) {
    const { spec, hash, texts } = readManifest(documentOf(manifest), this.catalog);
    this.texts.set(hash, texts.get(hash)!);
    const orphans = reattach ? { reattach: diskViews(this.fleet) } : {};
    const unchecked = { ifRevision: null, foreseen: null };
    const head = this.head({ type: 'deploy', deployment: spec.name });
    this.logbook.sent.set(head.id, { type: 'deploy', manifest: manifest as WrittenManifest, force, reattach });
    return { ...head, type: 'deploy', spec, manifest: hash, force, ...unchecked, ...orphans } as const;
  }

  prepareChange(change: Change, deployment = 'shop'): PreparedCommand {
    const command = deploymentCommandSchema.parse({ ...change, deployment, id: 'unsent' });
    const head = this.head(command);
    this.logbook.sent.set(head.id, change);
    if (command.type === 'resize') {
      const state = this.state(deployment);
      const { spec, hash, texts } = resized(
        this.texts.get(state.manifest)!,
        state.spec,
        command.group,
        command.vmType,
        this.catalog,
      );
      this.texts.set(hash, texts.get(hash)!);
      const prepared = { ...command, ...head, spec, manifest: hash, basis: state.specRevision, foreseen: null };
      return { ...prepared, foreseen: this.forecast(prepared).failure };
    }
    const disk = 'disk' in change ? { disk: diskViews(this.fleet).find(({ id }) => id === change.disk) } : {};
    const snapshot = 'snapshot' in change && {
      snapshot: snapshotViews(this.fleet, null).find(({ id }) => id === change.snapshot),
      silent: hostViews(this.fleet).filter(({ state }) => state === 'silent'),
    };
    if (snapshot && !snapshot.snapshot) throw new Refused('There is no such snapshot.');
    return { ...command, ...head, ...disk, ...snapshot, disks: diskViews(this.fleet) } as PreparedCommand;
  }

  /** The plan of any command to a deployment, as the conductor makes it. */
  forecast(prepared: PreparedCommand, copy = copyOfFleet(this.fleet)) {
    const name = deploymentOf(prepared);
    const neighbours = Array.from(this.rehearsal.conductors.values(), ({ core }) => core.state).filter(
      (other) => other.name !== name && isBeingDrained(other, copy),
    );
    return forecast(structuredClone(this.state(name)), copy, prepared, this.now, structuredClone(neighbours));
  }

  remedies(prepared: PreparedCommand) {
    const request = { command: prepared, fleet: copyOfFleet(this.fleet) };
    return remediesFor(this.state(deploymentOf(prepared)), request, this.forecast(prepared), async (one) =>
      this.forecast(one.command, one.fleet),
    );
  }

  whatIf(query: Query<'whatIf'>, fences = false) {
    return whatIf(query, {
      fleet: copyOfFleet(this.fleet),
      statesOf: async (names) => Array.from(names, (name) => this.state(name)),
      fences,
      lastSnapshotOf: (disk) => this.fleet.snapshotsOfDisk.get(disk)?.at(-1)?.takenAt,
      now: () => this.now,
    });
  }

  forecastDrain(command: Maintenance) {
    const states = Array.from(this.rehearsal.conductors.values(), ({ core }) => structuredClone(core.state));
    return forecastFleet(
      states,
      copyOfFleet(this.fleet),
      removalCommandSchema.parse({ ...command, id: 'plan' }),
      this.now,
    );
  }

  /** The command as the conductor hands it on, once an operator has confirmed the plan that was `shown`. */
  confirmed(prepared: PreparedCommand, shown: Forecast): PreparedCommand {
    const made = this.forecast(prepared);
    const refusal = refusalIfStale(confirmationOf(shown), made) ?? (made.outcome === 'refused' ? made.failure : null);
    // A plan takes silent hosts to stay so. If one does not, the command gets past what that held up in the plan: its own
    // work, or what a failed rollout has left.
    const isHeldUp = shown.outcome !== 'done' || isHalted(this.state(shown.deployment));
    const isCutShort = isHeldUp && [...this.fleet.hosts.values()].some(({ silent }) => silent);
    const stops = isCutShort ? Infinity : shown.steps.filter(({ from }) => from !== null).length;
    const confirmed = { stops, orphans: shown.orphaned_disks.map(({ id }) => id) };
    this.logbook.sent.set(prepared.id, { ...this.logbook.sent.get(prepared.id)!, confirmed });
    return { ...prepared, foreseen: refusal ?? prepared.foreseen, ifRevision: made.revision };
  }

  /** Hands the command over, and returns once its task is stored. */
  send(prepared: PreparedCommand) {
    const name = deploymentOf(prepared);
    this.post(
      prepared.id,
      () => this.state(name),
      () => this.rehearsal.conductor(name).give({ kind: 'command', body: prepared }),
    );
    return () => this.outcomeOf(() => this.state(name), prepared.id);
  }

  async configure(written: object) {
    return this.sendConfig(written)();
  }

  sendConfig(written: object) {
    const { config } = readCloudConfig(documentOf(written));
    const deployments = [...this.rehearsal.conductors.values()].map(({ core }) => deploymentView(core.state));
    return this.sendToFleet(
      { type: 'update-cloud-config', config, deployments },
      { type: 'update-cloud-config', config: written },
    );
  }

  async plan(manifest: object, { force, reattach }: DeployOptions = {}) {
    const made = this.forecast(this.prepareDeploy(manifest, force, reattach));
    return { ...made, fits: made.failure === null };
  }

  async deploy(manifest: object, options?: DeployOptions) {
    return this.sendDeploy(manifest, options)();
  }

  async change(change: Change, deployment?: string) {
    return this.sendChange(change, deployment)();
  }

  async startDeploy(manifest: object, options?: DeployOptions) {
    return started(this.sendDeploy(manifest, options));
  }

  async startChange(change: Change, deployment?: string) {
    return started(this.sendChange(change, deployment));
  }

  async startMaintenance(command: Maintenance) {
    return started(this.begin(command));
  }

  async waitUntil(holds: () => boolean | Promise<boolean>) {
    const happened = () =>
      [...this.logs.values()].reduce((sum, { events }) => sum + events.length, this.entries.length);
    for (const giveUpAt = this.now + TEN_MINUTES; !(await holds());) {
      if (this.now > giveUpAt) throw new Error(`never came true: ${holds.toString()}`);
      const before = happened();
      this.rehearsal.clock.runUntil(() => happened() > before, this.now + 1000);
    }
  }

  async simulate(action: SimulatedFault['action'], target: string, deployment = 'shop') {
    if (action === 'host-off' || action === 'host-cut') return this.loseHost(target, action);
    if (action === 'host-on') return this.restoreHost(target);
    if (action === 'disk-full') this.logbook.disturb('sickness', null, this.now, this.now);
    if (action === 'disk-full' || action === 'disk-free')
      return this.rehearsal.hosts.get(target)!.setDiskFull(action === 'disk-full');
    const { host, vm } = instanceViews(this.state(deployment)).find(
      ({ name, group, index }) => name === target || `${group}/${index}` === target,
    )!;
    this.afflictVm(host!, vm!, action);
  }

  afflictVm(host: string, vm: string, action: 'crash' | 'reboot' | 'unhealthy' | 'healthy') {
    if (action === 'unhealthy') this.logbook.disturb('sickness', null, this.now, this.now);
    if (action === 'crash') this.rehearsal.hosts.get(host)!.crashVm(vm);
    else if (action === 'reboot') this.rehearsal.hosts.get(host)!.rebootVm(vm);
    else this.rehearsal.hosts.get(host)!.setVmHealth(vm, action);
  }

  loseHost(name: string, how: 'host-off' | 'host-cut') {
    this.logbook.disturb('unreachable', name, this.now);
    if (how === 'host-cut') this.cutOff.add(name);
    else this.rehearsal.hosts.get(name)!.losePower();
  }

  /** With `facts`, it comes back in another zone, or with another size. */
  restoreHost(name: string, facts?: Partial<HostFacts>) {
    const host = this.rehearsal.hosts.get(name)!;
    // Orders that went unanswered are sent again ever more seldom.
    this.logbook.restore('unreachable', name, this.now + PACE.refreshMs);
    this.cutOff.delete(name);
    if (facts || !host.agent.running) host.restartAgent(facts);
  }

  async endpoints(deployment = 'shop') {
    return this.rehearsal
      .conductor(deployment)
      .core.backends(this.now)
      .flatMap(({ endpoints }) => endpoints);
  }

  private sendDeploy(manifest: object, { force, reattach }: DeployOptions = {}) {
    return unlessRejected(() => this.send(this.prepareDeploy(manifest, force, reattach)));
  }

  private sendChange(change: Change, deployment?: string) {
    return unlessRejected(() => this.send(this.prepareChange(change, deployment)));
  }

  /** Hands the command over, and returns once its task is stored. */
  begin(command: Maintenance, shown?: FleetPlan) {
    const head = this.head({ hosts: [], moves: [], ...command });
    const plan =
      command.type === 'consolidate'
        ? planConsolidation(this.fleet, this.mobility)
        : command.type === 'rebalance'
          ? planRebalancing(this.fleet, this.mobility)
          : null;
    const parsed = fleetCommandSchema.parse({
      ...command,
      id: head.id,
      ...(plan && { moves: plan.moves, ...(command.type === 'consolidate' && { hosts: plan.hosts }) }),
      ...(shown && { confirmation: shown.confirmation }),
    });
    const confirmed = shown && {
      stops: shown.moves.length + shown.stops.length + shown.stragglers.length,
      orphans: shown.orphaned_disks.map(({ id }) => id),
    };
    return this.sendToFleet({ ...parsed, ...head }, { ...(parsed as Request), confirmed });
  }

  async maintain(command: Maintenance) {
    return this.begin(command)();
  }

  async deleteDisk(disk: string) {
    return this.runOnFleet({ type: 'delete-disk', disk });
  }

  async instances(name?: string) {
    return instanceViews(this.state(name));
  }

  async history() {
    return revisionViews(this.state());
  }

  async hosts() {
    return hostViews(this.fleet);
  }

  async disks() {
    return diskViews(this.fleet);
  }

  async snapshots() {
    return snapshotViews(this.fleet, null);
  }

  journal() {
    return [...this.entries];
  }

  async evidence() {
    // A service that is asked first makes sure that no rival has overtaken it.
    if (this.fleet.version !== this.fleetEvents.length) this.restartScheduler();
    for (const name of this.rehearsal.conductors.keys())
      if (this.state(name).version !== this.events(name).length) this.restartConductor(name);
    const cores = Array.from(this.rehearsal.conductors.values(), ({ core }) => core);
    const { entries: journal, fleetEvents, deploymentEvents, texts: manifests, now } = this;
    const live = {
      instances: cores.flatMap(({ state }) => instanceViews(state)),
      backends: cores.flatMap((core) => core.backends(now)),
      hosts: await this.hosts(),
      disks: await this.disks(),
    };
    const lagMs = this.options.blindMs ?? 0;
    return this.logbook.evidence(
      { fleetEvents, deploymentEvents, manifests },
      { journal, live, now, lagMs, bars: this.bars },
    );
  }

  private changeBar({ host, phase }: Bar) {
    if (this.now < this.downUntil.ceph) return 'Ceph did not answer';
    const open = this.bars.find((one) => one.host === host && one.until === Infinity);
    if (phase === 'lifting' && open) open.until = this.now;
    if (phase === 'barring' && !open) this.bars.push({ host, from: this.now, until: Infinity });
    return null;
  }

  private head(command: object) {
    const id = `task-${++this.commands}`;
    return { id, actor: 'test', digest: hashOf(id), description: describeCommand(command as never) };
  }

  runOnFleet(command: object) {
    return this.sendToFleet(command)();
  }

  sendToFleet(command: object, asWritten = command as Request) {
    const body = { ...('id' in command ? {} : this.head({ hosts: [], ...command })), ...command } as { id: string };
    this.logbook.sent.set(body.id, asWritten);
    this.post(
      body.id,
      () => this.fleet,
      () => this.rehearsal.scheduler.give({ kind: 'command', body: body as never }),
    );
    return () => this.outcomeOf(() => this.fleet, body.id);
  }

  /** As a client does: again and again, until the task is stored. */
  private post(id: string, state: () => StreamState, give: () => void) {
    do give();
    while (!this.rehearsal.clock.runUntil(() => state().tasks.has(id), this.now + 1000));
    this.logbook.acknowledged.push(id);
  }

  private outcomeOf(state: () => StreamState, id: string): Outcome {
    this.until(() => state().tasks.get(id)?.endedAt != null, 6 * TEN_MINUTES);
    const { failure, sequel } = state().tasks.get(id)!;
    // An operator is never as quick as this clock, and the checker tells before from after by time.
    this.pass(1);
    return { ok: failure === null, error: failure ? describeFailure(failure, sequel) : '' };
  }
}
