import { timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { LIMITS, sha256, type Signal } from '@billet/contracts';

interface Listener {
  /** Stores a signal. Resolves to whether it was the guest's first in this boot. */
  signal(signal: Signal): Promise<boolean>;
  /** The guest has begun to shut down or reboot. `late`: it said so while no agent listened, and may be back by now. */
  shutdown(late: boolean): void;
}

/** A relay that has been waiting for the agent connects within this time. */
const WAITING_RELAYS_MS = 1500;

/**
 * The largest body that is accepted, since a guest may send the end of a log. The reason is then cut to its own limit.
 */
const MOST_BYTES = 64 * 1024;

const sameToken = (a: string, b: string): boolean => timingSafeEqual(Buffer.from(sha256(a)), Buffer.from(sha256(b)));

async function answer(
  request: IncomingMessage,
  token: string,
  listener: Listener,
  openedAt: number,
): Promise<[status: number, words: string]> {
  const [, given = '', outcome] = /^\/signal\/([^/]+)\/(success|failure|shutdown)\/?$/.exec(request.url ?? '') ?? [];
  if (outcome === undefined) return [404, 'Add /success or /failure to the address in /run/billet/signal-url.'];
  if (!sameToken(given, token)) return [403, "That is not this VM's token."];
  if (outcome === 'shutdown') {
    listener.shutdown(Date.now() < openedAt + WAITING_RELAYS_MS);
    return [200, 'Noted.'];
  }
  if (request.headers['transfer-encoding'] || Number(request.headers['content-length'] ?? 0) > MOST_BYTES)
    return [413, `A reason needs a Content-Length, of at most ${MOST_BYTES} bytes.`];
  const reason = (await text(request)).replace(/\s+/g, ' ').trim().slice(0, LIMITS.signalBytes);
  // A repeat is no error, or a guest that tries again after a lost answer would think that it had failed.
  return [
    200,
    (await listener.signal({ success: outcome === 'success', reason }))
      ? 'Recorded.'
      : 'This VM has already signalled in this boot. Nothing changed.',
  ];
}

/** The HTTP server for one VM's signal. Only that VM's link leads here, so another VM's token is of no use. */
export class SignalServer {
  private constructor(
    private readonly server: Server,
    private readonly folder: FileHandle,
  ) {}

  static async open(folder: string, socket: string, token: string, listener: Listener): Promise<SignalServer> {
    const openedAt = Date.now();
    const server = createServer(
      { requestTimeout: 10_000, headersTimeout: 10_000, connectionsCheckingInterval: 5000 },
      (request, response) => {
        void answer(request, token, listener, openedAt)
          .catch((): [number, string] => [503, 'The signal could not be stored.'])
          .then(([status, words]) =>
            response.writeHead(status, { connection: 'close', 'content-length': words.length + 1 }).end(`${words}\n`),
          );
      },
    );
    await rm(join(folder, socket), { force: true });
    // The path goes through the folder's file descriptor, to stay within the limit on a socket's path.
    const handle = await open(folder, 'r');
    try {
      // The relay runs as the VM's user. The folder keeps every other user out.
      await once(server.listen({ path: `/proc/self/fd/${handle.fd}/${socket}`, writableAll: true }), 'listening');
    } catch (error) {
      await handle.close();
      throw error;
    }
    return new SignalServer(server, handle);
  }

  async close(): Promise<void> {
    this.server.close().closeAllConnections();
    await once(this.server, 'close');
    await this.folder.close();
  }
}
