import { Duplex } from 'node:stream';
import type { Bus } from '@billet/bus';

/** The near end of a tunnel that an agent has opened to a guest. */
export function tunnelStream(bus: Bus, host: string, tunnel: string): Duplex {
  const send = (data: string | null): Promise<unknown> =>
    bus.ask('tunnelWrite', { host, tunnel, data }, data === null ? 2000 : 120_000);
  const receive = async (): Promise<Buffer | null> => {
    for (;;) {
      const { data } = await bus.ask('tunnelRead', { host, tunnel }, 30_000);
      if (data !== '' || stream.destroyed) return data ? Buffer.from(data, 'base64') : null;
    }
  };
  const stream: Duplex = new Duplex({
    read: () =>
      void receive().then(
        (bytes) => stream.push(bytes),
        (error: unknown) => stream.destroy(error as Error),
      ),
    write: (bytes: Buffer, _, done) => void send(bytes.toString('base64')).then(() => done(), done),
    destroy: (error, done) =>
      void send(null)
        .catch(() => undefined)
        .then(() => done(error)),
  });
  return stream;
}
