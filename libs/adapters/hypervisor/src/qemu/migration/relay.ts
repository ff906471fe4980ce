import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Forward } from '@billet/contracts';

/*
 * On the user-mode network a guest's connections end in its QEMU, and cannot move with it. So for the time of a migration
 * its balancer reaches it through this relay on the target. Just before the pause, the relay lets the open requests end
 * and holds new ones back. Afterwards it sends them to wherever the guest runs.
 */

/** The longest that open requests are waited for, and that new ones are held. */
const FINISH_MS = 5000;
const HOLD_MS = 15_000;
/** A connection whose last bytes were the guest's counts as idle after this long. */
const QUIET_MS = 50;
/** How long the relay outlasts its migration, for balancers that are slow to hear of the end. */
const LINGER_MS = 60_000;

const startsRequest = (data: Buffer): boolean => /^[A-Z]+ \S+ HTTP\/1\./.test(data.toString('latin1', 0, 8192));

/** One connection from a balancer. Between two HTTP requests it can be given another connection to the guest. */
class Passage {
  private upstream: Socket | null = null;
  private answeredAt: number | null = null;
  private held: Buffer | null = null;

  constructor(
    readonly client: Socket,
    private readonly relay: Relay,
  ) {
    client.on('error', () => undefined).on('close', () => this.upstream?.destroy());
    client.on('end', () => this.upstream?.end()).on('data', (data: Buffer) => this.take(data));
    if (relay.holding) client.pause();
    else this.open();
  }

  get isIdle(): boolean {
    return (
      !this.upstream || this.held !== null || (this.answeredAt !== null && Date.now() - this.answeredAt > QUIET_MS)
    );
  }

  /** Goes on after a hold. If the guest has `moved`, only a request that was held gets a new connection to it. */
  release(moved: boolean): void {
    const { held, upstream, client } = this;
    if (moved && upstream && !held) return void client.destroySoon();
    this.held = null;
    const to = upstream && !moved ? upstream : this.open();
    if (held) to.write(held);
    client.resume();
  }

  private open(): Socket {
    const { address, port } = this.relay.destination;
    const { client } = this;
    const old = this.upstream;
    const upstream = (this.upstream = connect({ host: address, port, noDelay: true, allowHalfOpen: true }));
    old?.unpipe(client).destroy();
    const gone = (end: () => void) => (): void => {
      if (this.upstream !== upstream) return;
      if (this.held) this.upstream = null;
      else end();
    };
    upstream
      .on(
        'error',
        gone(() => client.resetAndDestroy()),
      )
      .on(
        'end',
        gone(() => client.destroySoon()),
      );
    upstream.on('data', () => (this.answeredAt = Date.now())).pipe(client, { end: false });
    return upstream;
  }

  private take(data: Buffer): void {
    const { client, upstream } = this;
    if (this.relay.holding && this.answeredAt !== null && startsRequest(data)) {
      this.held = data;
      return void client.pause();
    }
    this.answeredAt = null;
    if (upstream?.write(data) !== false) return;
    client.pause();
    upstream.once('drain', () => client.resume());
  }
}

export class Relay {
  holding = false;
  private readonly passages = new Set<Passage>();
  private readonly server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    const passage = new Passage(client, this);
    this.passages.add(passage);
    client.on('close', () => this.passages.delete(passage));
  });
  private timer: NodeJS.Timeout | undefined;

  constructor(public destination: Forward) {}

  async listen(address: string): Promise<Forward> {
    await once(this.server.listen(0, address), 'listening');
    return { guest: this.destination.guest, address, port: (this.server.address() as AddressInfo).port };
  }

  /** Holds new requests back, and returns when the open ones have ended. */
  async hold(signal: AbortSignal): Promise<void> {
    this.holding = true;
    this.timer = setTimeout(() => this.release(), HOLD_MS);
    for (const until = Date.now() + FINISH_MS; Date.now() < until && ![...this.passages].every(({ isIdle }) => isIdle);)
      await sleep(5, null, { signal });
  }

  /** Ends the relay's part in the migration. `destination` is the guest's port on this host, if it has come. */
  finish(destination?: Forward): void {
    this.release(destination);
    this.timer = setTimeout(() => this.server.close(), LINGER_MS);
  }

  close(): void {
    clearTimeout(this.timer);
    this.server.close();
    for (const { client } of this.passages) client.destroy();
  }

  /** Calls back once the relay has neither a port nor a connection. */
  onClose(closed: () => void): void {
    this.server.on('close', closed);
  }

  private release(destination?: Forward): void {
    clearTimeout(this.timer);
    this.holding = false;
    this.destination = destination ?? this.destination;
    for (const passage of this.passages) passage.release(destination !== undefined);
  }
}
