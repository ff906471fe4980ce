import { randomBytes } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { type Bus, Lease, LEASE_MS, Unanswered } from '@billet/bus';
import { bug, messageOf, sha256 } from '@billet/contracts';
import type { Logger } from 'pino';
import { PulseThread } from './pulse-thread';
import { Pulses } from './pulses';
import { WorkLoop } from './work-loop';

const PARTITIONS = 256;
const BEAT_MS = 1000;
/**
 * A lease is counted in missed pings, not in time, so that a process that was paused or busy does not blame the others.
 */
const LEASE_BEATS = LEASE_MS / BEAT_MS;
/** Long enough for a replica to reach another NATS server. */
const RECONNECT_BEATS = 2;

export const partitionOf = (key: string): number => crc32(key) % PARTITIONS;

/** Assigns partitions by rendezvous hashing, so that a member that comes or goes moves only its own. */
export const ownersAmong = (members: readonly string[]): string[] =>
  Array.from({ length: members.length > 0 ? PARTITIONS : 0 }, (_, partition) =>
    members.reduce((best, one) => (sha256(`${one} ${partition}`) > sha256(`${best} ${partition}`) ? one : best)),
  );

/**
 * The replicas of one service, and which of them has which work. Two may disagree for a moment. That wastes work and
 * breaks nothing, since the store takes only one of two appends.
 */
export class Replicas {
  /** This replica's id. Ids sort by age. */
  readonly id = `${Date.now().toString(36)}-${randomBytes(3).toString('hex')}`;
  /**
   * The live replicas, oldest first. Empty while this one is off the bus, since it could not hear what its work needs.
   */
  members: readonly string[] = [];
  private owners: readonly string[] = [];
  private leased: ReadonlySet<string> = new Set();
  private readonly misses = new Map<string, number>();
  private readonly listeners = new Set<() => unknown>();
  private readonly lease: Lease;
  private readonly pulses: Pulses;
  private joined = false;
  private fault: string | null = null;
  // Separate loops, so that a JetStream that hangs does not hold up a takeover.
  private readonly renewing = new WorkLoop(() => this.renew());
  private readonly calling = new WorkLoop(() => this.callRoll());

  constructor(
    readonly service: string,
    private readonly bus: Bus,
    private readonly log: Logger,
    thread: PulseThread,
  ) {
    this.pulses = new Pulses(this.id, bus, thread, () => {
      this.takeOver([...this.members]);
      this.calling.nudge();
    });
    this.lease = new Lease(bus.connection, service, this.id);
  }

  /** The oldest replica. It takes the service's commands, and does whatever only one replica may do. */
  get leader(): string | undefined {
    return this.members[0];
  }

  get leads(): boolean {
    return this.leader === this.id;
  }

  ownerOf(key: string): string | undefined {
    return this.members.length === 1 ? this.leader : this.owners[partitionOf(key)];
  }

  owns(key: string): boolean {
    return this.ownerOf(key) === this.id;
  }

  /** Calls the listener when the members change. Returns the function that removes it. */
  onChange(listener: () => unknown): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Waits for another replica's answer, but only for as long as that replica counts as present. */
  async whileHere<T>(replica: string, answer: Promise<T>): Promise<T> {
    let unlisten = (): void => undefined;
    const left = new Promise<never>((_, fail) => {
      unlisten = this.onChange(
        () => this.members.includes(replica) || fail(new Unanswered(`replica ${replica}`, true)),
      );
    });
    return Promise.race([answer, left]).finally(unlisten);
  }

  /** Joins the replicas. Resolves once this one has taken up its share of the work. */
  async join(): Promise<void> {
    await this.renew();
    await this.adopt(await this.present());
    this.joined = true;
    this.announce();
    this.refresh();
  }

  /** Checks the members again, after another replica has said that it comes or goes. */
  refresh(): void {
    if (!this.joined) return;
    this.renewing.nudge();
    this.calling.nudge();
  }

  /** Gives up the lease, so that the others take over at once and do not wait for it to run out. */
  async leave(): Promise<void> {
    await Promise.all([this.renewing.stop(), this.calling.stop(), this.pulses.stop()]);
    if (!this.joined || this.fault !== null) return;
    await this.lease.giveUp().catch(() => undefined);
    this.announce();
  }

  private announce(): void {
    this.bus.publish({ kind: 'replicasChanged', body: { service: this.service } });
  }

  private async renew(): Promise<number> {
    const before = [...this.leased].join();
    try {
      this.leased = new Set(await this.lease.renew());
      this.fault = null;
    } catch (error) {
      if (this.fault === null) this.log.warn(`cannot renew its lease: ${messageOf(error)}`);
      this.fault = messageOf(error);
      this.leased = new Set();
    }
    if (this.joined && before !== [...this.leased].join()) this.calling.nudge();
    return Date.now() + BEAT_MS;
  }

  private async callRoll(): Promise<number> {
    const next = Date.now() + BEAT_MS;
    this.takeOver(await this.present());
    return next;
  }

  /** It is not awaited, since a large share must not delay the next ping. */
  private takeOver(present: string[]): void {
    this.adopt(present).catch((error: unknown) => this.log.warn(`while taking over: ${messageOf(error)}`));
  }

  /**
   * The replicas that count as present. A slow one is covered by its lease. One whose connection has closed is dropped
   * at once.
   */
  private async present(): Promise<string[]> {
    const ids = [...new Set([this.id, ...this.misses.keys(), ...this.leased])];
    this.pulses.watch(ids);
    const answers = await Promise.all(
      ids.map((replica) =>
        this.bus.ask('replicaPing', { replica }, BEAT_MS).then(
          () => 'here',
          (error: unknown) => (error instanceof Unanswered && !error.timedOut ? 'gone' : 'silent'),
        ),
      ),
    );
    if (answers[0] !== 'here') {
      const misses = (this.misses.get(this.id) ?? 0) + 1;
      this.misses.set(this.id, misses);
      return misses < LEASE_BEATS ? (this.joined ? [...this.members] : ids) : [];
    }
    return ids.filter((id, at) => {
      const answer = answers[at] ?? bug('no answer');
      const misses = answer === 'here' ? 0 : (this.misses.get(id) ?? Infinity) + 1;
      const leased = this.leased.has(id);
      const stays = answer === 'gone' ? leased && misses < RECONNECT_BEATS : leased || misses < LEASE_BEATS;
      if (stays) this.misses.set(id, misses);
      else this.misses.delete(id);
      return stays;
    });
  }

  private async adopt(candidates: string[]): Promise<void> {
    const present = candidates.filter((one) => !this.pulses.hangs(one));
    if (present.sort().join() === this.members.join()) return;
    this.members = present;
    this.owners = ownersAmong(present);
    this.log.info({ replicas: present, leads: this.leads }, 'the replicas have changed');
    await Promise.all(Array.from(this.listeners, (listener) => listener()));
  }
}
