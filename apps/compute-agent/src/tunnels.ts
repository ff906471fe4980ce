import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { LIMITS, Refused, type Reply } from '@billet/contracts';

const POLL_MS = 5000;
/** A tunnel's client reads at least once every poll. After this long without a read, it is gone. */
const ABANDONED_MS = 30_000;

interface Tunnel {
  readonly stream: Duplex;
  readonly timer: NodeJS.Timeout;
}

/** Byte streams to guests, carried over the bus a request at a time, so that neither side can outrun the other. */
export class Tunnels {
  private readonly open = new Map<string, Tunnel>();

  add(id: string, stream: Duplex): void {
    if (this.open.size >= LIMITS.tunnelsPerAgent) {
      stream.destroy();
      throw new Refused(
        `This host has ${LIMITS.tunnelsPerAgent} shells and consoles open, which is the most that it takes.`,
      );
    }
    this.open.set(id, { stream, timer: setTimeout(() => this.close(id), ABANDONED_MS).unref() });
  }

  async read(id: string): Promise<Reply<'tunnelRead'>> {
    const { stream, timer } = this.open.get(id) ?? {};
    if (!stream) return { data: null };
    timer?.refresh();
    let bytes = stream.read() as Buffer | null;
    if (bytes === null && stream.readable) {
      const over = new AbortController();
      const limit = setTimeout(() => over.abort(), POLL_MS);
      await Promise.race(['readable', 'close'].map((event) => once(stream, event, over))).catch(() => undefined);
      clearTimeout(limit);
      over.abort();
      bytes = stream.read() as Buffer | null;
    }
    if (bytes !== null || stream.readable) return { data: bytes?.toString('base64') ?? '' };
    this.close(id);
    return { data: null };
  }

  async write(id: string, data: string | null): Promise<void> {
    const stream = this.open.get(id)?.stream;
    if (data === null || !stream) return this.close(id);
    await new Promise((resolve) => stream.write(Buffer.from(data, 'base64'), resolve));
  }

  closeAll(): void {
    for (const id of this.open.keys()) this.close(id);
  }

  private close(id: string): void {
    const tunnel = this.open.get(id);
    clearTimeout(tunnel?.timer);
    tunnel?.stream.destroy();
    this.open.delete(id);
  }
}
