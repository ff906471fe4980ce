import {
  type Body,
  chunked,
  type Core,
  type Decision,
  type FleetEvent,
  Ledger,
  LIMITS,
  Metronome,
  type Notice,
  type Pace,
  refused,
  type Task,
} from '@billet/contracts';
import { Allocator } from './claims/allocator';
import { answer } from './claims/asks';
import { bulletinOf } from './views/bulletin';
import { carryOut, endCutShort, type FleetIntent } from './commands/commands';
import { DrainWatch } from './hosts/drains';
import { evolveFleet } from './state/evolve';
import { endForgettings, type FenceResult, SilenceWatch, takeFenceResult } from './hosts/silence';
import { configOf, type Fleet, hostOf } from './state/state';

export type FleetInput =
  | Notice<'ask' | 'hostVerdicts' | 'diskDeleted' | 'drainStatus'>
  | { readonly kind: 'command'; readonly body: FleetIntent }
  | { readonly kind: 'fence'; readonly body: FenceResult };

/** How long a host is ranked last after it failed to create a VM. */
export const PENALTY_MS = 5 * 60_000;

const FREES_ROOM = new Set<FleetEvent['type']>([
  'CloudConfigUpdated',
  'HostsHeard',
  'HostsUncordoned',
  'HostForgiven',
  'DiskDeleted',
]);

const MAKES_NEWS = new Set<FleetEvent['type']>([
  'HealingSwitched',
  'HostsWrittenOff',
  'HostsHeard',
  'DrainBegan',
  'HostsUncordoned',
  'TaskEnded',
]);

/** The scheduler's decisions. */
export class FleetCore implements Core<FleetInput, Decision<FleetEvent>> {
  private readonly allocator: Allocator;
  private readonly beat: Metronome;
  private readonly refresh: Metronome;
  readonly drains = new DrainWatch();
  private readonly silence = new SilenceWatch();
  /** Hosts are listed to health-signal one page at a time, so that each resend costs the same in any fleet. */
  private pagesToCall: string[][] = [];

  constructor(
    readonly state: Fleet,
    pace: Pace,
  ) {
    this.allocator = new Allocator(state);
    this.beat = new Metronome(pace.resendMs);
    this.refresh = new Metronome(pace.refreshMs);
  }

  wakeAt(): number {
    return Math.min(this.beat.next, ...Array.from(this.state.drains.values(), ({ until }) => until ?? Infinity));
  }

  remaining({ id }: Task): number {
    return this.drains.remaining(this.state, id);
  }

  decide(inputs: readonly FleetInput[], now: number): Decision<FleetEvent> {
    const fleet = this.state;
    const ledger = new Ledger<FleetEvent>(now, 'scheduler', (event) => evolveFleet(fleet, event));
    const notices: Notice[] = [];
    let freed = false;
    for (const input of inputs) {
      ledger.cause = input.kind === 'ask' ? `deployment ${input.body.deployment}` : input.kind;
      if (input.kind === 'command')
        carryOut(fleet, input.body, (event, task) => ledger.record(event, task ?? input.body), now);
      else if (input.kind === 'hostVerdicts') notices.push(this.takeVerdicts(input.body, ledger));
      else if (input.kind === 'diskDeleted') this.confirmDeletion(input.body, ledger);
      else if (input.kind === 'drainStatus') this.drains.take(input.body);
      else if (input.kind === 'fence') takeFenceResult(fleet, input.body, ledger);
      else {
        const { task, releases } = input.body;
        // A failed create's room is not announced as free, or two waiting instances could wake each other without end.
        freed ||= releases.some(({ vm, failed }) => !failed && fleet.claims.has(vm));
        this.drains.noteReleases(fleet, releases);
        const behalf = task === null ? undefined : { id: task, actor: 'conductor' };
        const body = answer(fleet, this.allocator, input.body, (event) => ledger.record(event, behalf));
        if (body) notices.push({ kind: 'answer', body });
      }
    }
    ledger.cause = 'next step';
    this.drains.review(fleet, ledger);
    this.silence.review(fleet, ledger);
    endForgettings(fleet, ledger);
    const beat = this.beat.due(now);
    if (beat) endCutShort(fleet, ledger);
    if (beat || ledger.events.some(({ type }) => MAKES_NEWS.has(type))) notices.push(bulletinOf(fleet));
    if (beat) notices.push(this.nextPage());
    if (
      fleet.deletedImages.size > 0 &&
      (this.refresh.due(now) || ledger.events.some(({ type }) => type === 'ImageDeleted'))
    )
      notices.push({ kind: 'keptImages', body: { sums: fleet.images.map(({ sha256 }) => sha256) } });
    if (beat || inputs.some(({ kind }) => kind === 'command')) notices.push(...this.chase(ledger));
    if (freed || ledger.events.some(({ type }) => FREES_ROOM.has(type))) notices.push({ kind: 'room', body: {} });
    return { events: ledger.events, notices };
  }

  private takeVerdicts(verdicts: Body<'hostVerdicts'>, ledger: Ledger<FleetEvent>): Notice {
    const { hosts } = this.state;
    const heard = verdicts.heard.filter(({ facts, order }) => order > (hosts.get(facts.name)?.order ?? -1));
    if (heard.length > 0) ledger.record({ type: 'HostsHeard', hosts: heard });
    const silent = verdicts.silent.filter(({ name, order }) => order > (hosts.get(name)?.order ?? Infinity));
    if (silent.length > 0) ledger.record({ type: 'HostsFellSilent', hosts: silent });
    this.silence.take(this.state, verdicts, ledger.now);
    return this.roll([...verdicts.heard.map(({ facts }) => facts.name), ...verdicts.silent.map(({ name }) => name)]);
  }

  private nextPage(): Notice {
    if (this.pagesToCall.length === 0) this.pagesToCall = chunked([...this.state.hosts.keys()], LIMITS.batch);
    return this.roll(this.pagesToCall.pop() ?? []);
  }

  private roll(names: readonly string[]): Notice {
    const hosts = names.map((name) => ({ name, order: this.state.hosts.get(name)?.order ?? 0 }));
    return { kind: 'roll', body: { hostTimeoutMs: configOf(this.state).hostTimeoutMs, hosts } };
  }

  private tasksDeleting(disk: string): Task[] {
    return [...this.state.openTasks].filter(({ id }) => this.state.deletions.get(id) === disk);
  }

  private confirmDeletion({ host, disk: id }: Body<'diskDeleted'>, ledger: Ledger<FleetEvent>): void {
    const disk = this.state.disks.get(id);
    if (!disk?.deleting || disk.host !== host) return;
    const tasks = this.tasksDeleting(id);
    // The tasks end first. If only part of this is stored, the deletion is ordered again, and no task is left open.
    for (const task of tasks) ledger.record({ type: 'TaskEnded', id: task.id, failure: null }, task);
    ledger.record({ type: 'DiskDeleted', disk: id }, tasks[0]);
  }

  private chase(ledger: Ledger<FleetEvent>): Notice[] {
    const fleet = this.state;
    for (const host of fleet.failingHosts) {
      if (ledger.now >= host.failedAt + PENALTY_MS) ledger.record({ type: 'HostForgiven', host: host.name });
    }
    return [...fleet.deletingDisks].flatMap(({ id, host }): Notice | [] => {
      const { silent, fate } = hostOf(fleet, host);
      for (const task of silent ? this.tasksDeleting(id) : []) {
        const failure =
          fate === 'forgotten'
            ? null
            : refused(`Host ${host} is silent. Disk ${id} will be deleted when it answers again.`);
        ledger.record({ type: 'TaskEnded', id: task.id, failure }, task);
      }
      return silent ? [] : { kind: 'deleteDisk', body: { host, disk: id } };
    });
  }
}
