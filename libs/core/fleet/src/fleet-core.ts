import {
  type Bar,
  type Body,
  chunked,
  type Core,
  type Decision,
  EventRecorder,
  type FleetEvent,
  ifLocal,
  LIMITS,
  type MigrationView,
  type Notice,
  type Pace,
  type PoolRoom,
  type Query,
  refused,
  type Task,
  Ticker,
} from '@billet/contracts';
import { Allocator } from './claims/allocator';
import { answer, type Recorder } from './claims/asks';
import {
  type BackupChore,
  type ChoreResult,
  erasuresDue,
  type Stocktaking,
  takeChoreResult,
  takeStock,
} from './disk-jobs/chores';
import { DiskJobWatch } from './disk-jobs/disk-job-watch';
import { barNotice, barsDue, reviewBars, takeBarResult, takePoolsClosed } from './pools/bars';
import { hostsOfPool, takeMeasurement, unmeasuredPools } from './pools/pools';
import { usageOf } from './state/accounts';
import { assignTeam } from './teams';
import { bulletinOf } from './views/bulletin';
import { applyCommand, endCutShort, type PreparedFleetCommand } from './commands/commands';
import { DrainWatch } from './hosts/drains';
import { evolveFleet } from './state/evolve';
import { endForgettings, type FenceResult, SilenceWatch, takeFenceResult } from './hosts/silence';
import { configOf, type Fleet, hostOf } from './state/state';

export type FleetInput =
  | Notice<'ask' | 'hostVerdicts' | 'diskDeleted' | 'drainStatus' | 'diskReport' | 'poolsClosed'>
  | { readonly kind: 'bar'; readonly body: { readonly bar: Bar; readonly error: string | null } }
  | { readonly kind: 'pool'; readonly body: { readonly pool: string; readonly room: PoolRoom } }
  | { readonly kind: 'chore'; readonly body: ChoreResult }
  | { readonly kind: 'backup store'; readonly body: Stocktaking }
  | { readonly kind: 'command'; readonly body: PreparedFleetCommand }
  | { readonly kind: 'team'; readonly body: Query<'assignTeam'> }
  | { readonly kind: 'fence'; readonly body: FenceResult };

/** How long a host is ranked last after it failed to create a VM. */
export const PENALTY_MS = 5 * 60_000;

const FREES_ROOM = new Set<FleetEvent['type']>([
  'CloudConfigUpdated',
  'HostsHeard',
  'HostsUncordoned',
  'HostForgiven',
  'DiskDeletionOrdered',
  'DiskDeleted',
  'PoolMeasured',
  'HostBarred',
  'BarLifted',
]);

const MAKES_CHORES = new Set<FleetEvent['type']>([
  'SnapshotsDeleted',
  'SnapshotTaken',
  'DiskJobFailed',
  'BarOrdered',
  'BarLiftOrdered',
  'CloudConfigUpdated',
]);

const MAKES_NEWS = new Set<FleetEvent['type']>([
  'CloudConfigUpdated',
  'HealingSwitched',
  'HostsWrittenOff',
  'HostBarred',
  'HostsHeard',
  'DrainBegan',
  'HostsUncordoned',
  'TaskEnded',
]);

/** The scheduler's decisions. */
export class FleetCore implements Core<FleetInput, Decision<FleetEvent>> {
  private readonly allocator: Allocator;
  private readonly beat: Ticker;
  private readonly refresh: Ticker;
  readonly drains = new DrainWatch();
  readonly diskJobs: DiskJobWatch;
  private readonly silence = new SilenceWatch();
  /** Hosts are listed to health-signal one page at a time, so that each resend costs the same in any fleet. */
  private pagesToList: string[][] = [];

  constructor(
    readonly state: Fleet,
    pace: Pace,
    private readonly epoch = 0,
  ) {
    this.diskJobs = new DiskJobWatch(state, epoch);
    this.allocator = new Allocator(state);
    this.beat = new Ticker(pace.resendMs);
    this.refresh = new Ticker(pace.refreshMs);
  }

  wakeAt(): number {
    return Math.min(this.beat.next, ...Array.from(this.state.drains.values(), ({ until }) => until ?? Infinity));
  }

  migrations({ id }: Task): MigrationView[] {
    return this.drains.migrations(id);
  }

  chores(): BackupChore[] {
    return [...this.diskJobs.chores(), ...erasuresDue(this.state)];
  }

  remaining({ id }: Task): number {
    return this.drains.remaining(this.state, id);
  }

  decide(inputs: readonly FleetInput[], now: number): Decision<FleetEvent> {
    const fleet = this.state;
    const recorder = new EventRecorder<FleetEvent>(now, 'scheduler', (event) => evolveFleet(fleet, event));
    const notices: Notice[] = [];
    const record: Recorder = (event, task) => recorder.record(event, task);
    const toTellOfBar = new Set<string>();
    let freed = false;
    let newcomer = false;
    for (const input of inputs) {
      recorder.cause = input.kind === 'ask' ? `deployment ${input.body.deployment}` : input.kind;
      if (input.kind === 'command')
        applyCommand(fleet, input.body, (event, task) => recorder.record(event, task ?? input.body), now);
      else if (input.kind === 'hostVerdicts') notices.push(this.takeVerdicts(input.body, recorder));
      else if (input.kind === 'diskDeleted') this.confirmDeletion(input.body, recorder);
      else if (input.kind === 'drainStatus') this.drains.take(input.body);
      else if (input.kind === 'diskReport') this.diskJobs.take(input.body);
      else if (input.kind === 'team') {
        freed ||= fleet.teams.has(input.body.deployment);
        assignTeam(fleet, input.body, record);
      } else if (input.kind === 'chore') takeChoreResult(fleet, input.body, record);
      else if (input.kind === 'backup store') takeStock(fleet, input.body, record);
      else if (input.kind === 'bar') takeBarResult(fleet, input.body.bar, input.body.error, record);
      else if (input.kind === 'pool') takeMeasurement(fleet, input.body.pool, input.body.room, record);
      else if (input.kind === 'poolsClosed') {
        takePoolsClosed(fleet, input.body, record);
        if (fleet.bars.get(input.body.host)?.since !== input.body.since) toTellOfBar.add(input.body.host);
      } else if (input.kind === 'fence') takeFenceResult(fleet, input.body, recorder);
      else {
        const { task, releases } = input.body;
        // A failed create's room is not announced as free, or two waiting instances could wake each other without end.
        freed ||= releases.some(({ vm, failed }) => !failed && fleet.claims.has(vm));
        // A new deployment has to know the migration settings by the time that its first deploy ends.
        newcomer ||= configOf(fleet).migration !== undefined && usageOf(fleet, input.body.deployment).instances === 0;
        this.drains.noteReleases(fleet, releases);
        const behalf = task === null ? undefined : { id: task, actor: 'conductor' };
        const body = answer(
          fleet,
          this.allocator,
          input.body,
          (event, own) => recorder.record(event, own ?? behalf),
          now,
        );
        if (body) notices.push({ kind: 'answer', body });
      }
    }
    recorder.cause = 'next step';
    this.drains.review(fleet, recorder);
    this.silence.review(fleet, recorder);
    reviewBars(fleet, record);
    this.diskJobs.review(record, now);
    endForgettings(fleet, recorder);
    const beat = this.beat.due(now);
    if (beat) endCutShort(fleet, recorder);
    if (beat || newcomer || recorder.events.some(({ type }) => MAKES_NEWS.has(type))) notices.push(bulletinOf(fleet));
    if (beat) notices.push(this.nextPage());
    notices.push(...this.diskJobs.notices(beat));
    if (beat || recorder.events.some(({ type }) => type === 'HostsHeard'))
      for (const host of fleet.bars.keys()) toTellOfBar.add(host);
    for (const event of recorder.events) if (event.type === 'BarLifted') toTellOfBar.add(event.host);
    for (const host of toTellOfBar) notices.push(...barNotice(fleet, this.epoch, host));
    const mayHaveChores =
      this.diskJobs.hasNewChores() || beat || recorder.events.some(({ type }) => MAKES_CHORES.has(type));
    if (mayHaveChores && this.chores().length + barsDue(fleet).length + unmeasuredPools(fleet).length > 0)
      notices.push({ kind: 'chores', body: {} });
    if (
      fleet.deletedImages.size > 0 &&
      (this.refresh.due(now) || recorder.events.some(({ type }) => type === 'ImageDeleted'))
    )
      notices.push({ kind: 'keptImages', body: { sums: fleet.images.map(({ sha256 }) => sha256) } });
    if (beat || inputs.some(({ kind }) => kind === 'command')) notices.push(...this.retryPending(recorder));
    if (freed || recorder.events.some(({ type }) => FREES_ROOM.has(type))) notices.push({ kind: 'room', body: {} });
    return { events: recorder.events, notices };
  }

  private takeVerdicts(verdicts: Body<'hostVerdicts'>, recorder: EventRecorder<FleetEvent>): Notice {
    const { hosts } = this.state;
    const heard = verdicts.heard.filter(({ facts, order }) => order > (hosts.get(facts.name)?.order ?? -1));
    if (heard.length > 0) recorder.record({ type: 'HostsHeard', hosts: heard });
    const silent = verdicts.silent.filter(({ name, order }) => order > (hosts.get(name)?.order ?? Infinity));
    if (silent.length > 0) recorder.record({ type: 'HostsFellSilent', hosts: silent });
    this.silence.take(this.state, verdicts, recorder.now);
    return this.roll([...verdicts.heard.map(({ facts }) => facts.name), ...verdicts.silent.map(({ name }) => name)]);
  }

  private nextPage(): Notice {
    if (this.pagesToList.length === 0) this.pagesToList = chunked([...this.state.hosts.keys()], LIMITS.batch);
    return this.roll(this.pagesToList.pop() ?? []);
  }

  private roll(names: readonly string[]): Notice {
    const hosts = names.map((name) => ({ name, order: this.state.hosts.get(name)?.order ?? 0 }));
    return { kind: 'roll', body: { hostTimeoutMs: configOf(this.state).hostTimeoutMs, hosts } };
  }

  private tasksDeleting(disk: string): Task[] {
    return [...this.state.openTasks].filter(({ id }) => this.state.deletions.get(id) === disk);
  }

  private confirmDeletion({ host, disk: id }: Body<'diskDeleted'>, recorder: EventRecorder<FleetEvent>): void {
    const disk = this.state.disks.get(id);
    if (!disk?.deleting || (ifLocal(disk)?.host ?? host) !== host) return;
    const tasks = this.tasksDeleting(id);
    // The tasks end first. If only part of this is stored, the deletion is ordered again, and no task is left open.
    for (const task of tasks) recorder.record({ type: 'TaskEnded', id: task.id, failure: null }, task);
    recorder.record({ type: 'DiskDeleted', disk: id }, tasks[0]);
  }

  private deleteFromPool(disk: string, pool: string, recorder: EventRecorder<FleetEvent>): Notice | [] {
    const [host] = hostsOfPool(this.state, pool);
    if (host) return { kind: 'deleteDisk', body: { host: host.name, disk, pool } };
    const failure = refused(`No host that answers can use pool ${pool}. Disk ${disk} will be deleted when one can.`);
    for (const task of this.tasksDeleting(disk)) recorder.record({ type: 'TaskEnded', id: task.id, failure }, task);
    return [];
  }

  private retryPending(recorder: EventRecorder<FleetEvent>): Notice[] {
    const fleet = this.state;
    for (const host of fleet.failingHosts) {
      if (recorder.now >= host.failedAt + PENALTY_MS) recorder.record({ type: 'HostForgiven', host: host.name });
    }
    return [...fleet.deletingDisks].flatMap(({ id, host, pool }): Notice | [] => {
      if (pool !== undefined) return this.deleteFromPool(id, pool, recorder);
      const { silent, fate } = hostOf(fleet, host);
      for (const task of silent ? this.tasksDeleting(id) : []) {
        const failure =
          fate === 'forgotten'
            ? null
            : refused(`Host ${host} is silent. Disk ${id} will be deleted when it answers again.`);
        recorder.record({ type: 'TaskEnded', id: task.id, failure }, task);
      }
      return silent ? [] : { kind: 'deleteDisk', body: { host, disk: id } };
    });
  }
}
