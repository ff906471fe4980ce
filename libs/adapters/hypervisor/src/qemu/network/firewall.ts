import { type Finding, type Launch, messageOf, type Names } from '@billet/contracts';
import pLimit from 'p-limit';
import { runLong } from '../host/programs';
import { GroupMembers } from './group-members';
import { admissionsOf } from './ingress-rules';
import { type BlockedAddress, guard, presentTaps, readmit, removeRules, type Tap, unguardedAmong } from './taps';

interface Guarded {
  readonly taps: readonly Tap[];
  /** Absent for a guest that an earlier version made, and whose orders have not come. */
  readonly launch: Launch | undefined;
  /** The rules that admit connections, as they were last loaded. Null if the guest has no ingress, and undefined if they are not known. */
  loaded?: string | null;
}

/** A reload of the host's firewall is heard of at once. This is for when that has been missed, or a change has failed. */
const LOOK_MS = 5000;

/** Keeps the rules on every running guest's taps in force: as groups change, and after the host's own firewall has flushed them. */
export class Firewall {
  /** By the name of the guest's first tap. A VM that migrates between two agents of one machine has other taps on each. */
  private readonly guarded = new Map<string, Guarded>();
  private readonly members: GroupMembers;
  private readonly inTurn = pLimit(1);
  private monitor: AbortController | null = null;
  private isMendQueued = false;
  private mendAt = 0;
  private fault: string | null = null;

  constructor(
    dataFolder: string,
    private readonly offLimits: readonly BlockedAddress[],
  ) {
    this.members = new GroupMembers(dataFolder);
  }

  /** Takes over the rules of the guests that are running, before any orders have come. */
  async adopt(guests: readonly Pick<Guarded, 'taps' | 'launch'>[]): Promise<void> {
    await this.members.load();
    for (const { taps, launch } of guests) if (taps[0]) this.guarded.set(taps[0].name, { taps, launch });
  }

  /** Loads a guest's rules in one step, in the place of those that it had. */
  async guard(taps: readonly Tap[], launch: Launch): Promise<void> {
    const [first] = taps;
    if (!first) return;
    await this.inTurn(() => {
      const guest = { taps, launch };
      this.guarded.set(first.name, guest);
      return this.load(guest);
    });
    this.keep();
  }

  release(taps: readonly Tap[]): Promise<void> {
    return this.inTurn(() => {
      this.guarded.delete(taps[0]?.name ?? '');
      return removeRules(taps);
    });
  }

  take(names: Names): void {
    if (this.members.take(names) && [...this.guarded.values()].some((one) => namedBy(one).includes(names.deployment)))
      this.mendSoon();
  }

  /** Call it often. It watches for as long as there are guests to guard. */
  keep(): void {
    if (this.guarded.size === 0) return this.close();
    if (Date.now() < this.mendAt) return;
    this.mendAt = Date.now() + LOOK_MS;
    this.mendSoon();
    if (this.monitor) return;
    const monitor = (this.monitor = new AbortController());
    void runLong('nft', ['monitor', 'destroy', 'tables'], {
      cwd: '/',
      signal: monitor.signal,
      onLine: () => this.mendSoon(),
    })
      .catch(() => undefined)
      .finally(() => this.monitor === monitor && (this.monitor = null));
  }

  examine(): Finding[] {
    return this.fault === null
      ? []
      : [{ check: 'kvm', level: 'fail', text: `cannot keep the guests' nftables rules in force: ${this.fault}` }];
  }

  close(): void {
    this.monitor?.abort();
    this.monitor = null;
    this.mendAt = 0;
  }

  private mendSoon(): void {
    if (this.isMendQueued) return;
    this.isMendQueued = true;
    void this.inTurn(async () => {
      this.isMendQueued = false;
      this.fault = await this.mend().then(
        () => null,
        (error: unknown) => messageOf(error).slice(0, 500),
      );
    });
  }

  private async mend(): Promise<void> {
    const unguarded = await unguardedAmong([...this.guarded.values()].flatMap(({ taps }) => taps));
    const present = await presentTaps();
    const mends = Array.from(this.guarded, async ([name, guest]) => {
      // Rules outlast their taps, which go with a QEMU that has died.
      if (!present.has(name)) await removeRules(guest.taps).then(() => this.guarded.delete(name));
      else if (guest.taps.some((tap) => unguarded.has(tap.name))) await this.load(guest);
      else await this.follow(guest);
    });
    for (const one of await Promise.allSettled(mends)) if (one.status === 'rejected') throw one.reason;
  }

  private async load(guest: Guarded): Promise<void> {
    const admissions = this.admissionsFor(guest);
    await guard(guest.taps, this.offLimits, admissions);
    await this.note(guest, admissions);
  }

  /** Changes only who is admitted, so that the guest's UDP flows stay known. */
  private async follow(guest: Guarded): Promise<void> {
    const admissions = this.admissionsFor(guest);
    if (!admissions || admissions.join('\n') === guest.loaded) return;
    await readmit(guest.taps, admissions);
    await this.note(guest, admissions);
  }

  private admissionsFor({ launch }: Guarded): string[] | null {
    return launch?.ingress ? admissionsOf(launch, this.members.of) : null;
  }

  private async note(guest: Guarded, admissions: string[] | null): Promise<void> {
    guest.loaded = admissions && admissions.join('\n');
    // A full disk must not keep a guest off its network.
    for (const deployment of new Set(namedBy(guest))) await this.members.save(deployment).catch(() => undefined);
  }
}

const namedBy = ({ launch }: Guarded): string[] =>
  launch?.ingress?.rules.flatMap(({ groups }) => groups.map(({ deployment }) => deployment)) ?? [];
