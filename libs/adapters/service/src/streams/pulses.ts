import { type Bus, LEASE_MS } from '@billet/bus';
import type { PulseThread } from './pulse-thread';
import { WorkLoop } from './work-loop';

const PULSE_MS = 250;
/** A little over a second, or longer when this replica is itself slow. */
const MOST_MISSES = 6;

/**
 * Finds the replicas that hang, well before their leases run out. A miss counts only when this replica's own pulse has come
 * back over the bus, so one that is paused, busy or cut off blames nobody.
 */
export class Pulses {
  /** A replica is here from its first answer on. One of 0.2.0 never gives any, and has its lease. */
  private readonly misses = new Map<string, number>();
  private peers: readonly string[] = [];
  private readonly loop = new WorkLoop(() => this.round());

  constructor(
    private readonly self: string,
    private readonly bus: Bus,
    private readonly thread: PulseThread,
    private readonly onChange: () => void,
  ) {}

  hangs(replica: string): boolean {
    return (this.misses.get(replica) ?? 0) >= MOST_MISSES;
  }

  watch(replicas: readonly string[]): void {
    const wasAlone = this.peers.length === 0;
    this.peers = replicas.filter((one) => one !== this.self);
    for (const known of this.misses.keys()) if (!this.peers.includes(known)) this.misses.delete(known);
    if (wasAlone) this.loop.nudge();
  }

  async stop(): Promise<void> {
    // A round that waits for an absent bus must not hold up the service's end.
    this.peers = [];
    void this.loop.stop();
    await this.thread.stop();
  }

  private async round(): Promise<number> {
    if (this.peers.length === 0) return Infinity;
    const answers = (replica: string): Promise<boolean> =>
      this.bus.ask('replicaPulse', { replica }, LEASE_MS).then(
        () => true,
        () => false,
      );
    for (const peer of this.peers)
      void answers(peer).then((is) => is && this.peers.includes(peer) && this.count(peer, 0));
    if ((await answers(this.self)) && this.peers.length > 0) {
      this.thread.vouchFor(this.self);
      for (const [peer, misses] of this.misses) this.count(peer, misses + 1);
    }
    return Date.now() + PULSE_MS;
  }

  private count(peer: string, misses: number): void {
    const hung = this.hangs(peer);
    this.misses.set(peer, misses);
    if (hung !== this.hangs(peer)) this.onChange();
  }
}
