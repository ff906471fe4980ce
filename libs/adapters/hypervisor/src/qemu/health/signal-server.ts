import { timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { LIMITS, sha256, type Signal } from '@billet/contracts';

/** Stores a signal. Resolves to whether it was the guest's first in this boot. */
type Take = (signal: Signal) => Promise<boolean>;

/**
 * The largest body that is accepted, since a guest may send the end of a log. The reason is then cut to its own limit.
 */
const MOST_BYTES = 64 * 1024;

const sameToken = (a: string, b: string): boolean => timingSafeEqual(Buffer.from(sha256(a)), Buffer.from(sha256(b)));

async function answer(request: IncomingMessage, token: string, take: Take): Promise<[status: number, words: string]> {
  const [, given = '', outcome] = /^\/signal\/([^/]+)\/(success|failure)\/?$/.exec(request.url ?? '') ?? [];
  if (outcome === undefined) return [404, 'Add /success or /failure to the address in /run/billet/signal-url.'];
  if (!sameToken(given, token)) return [403, "That is not this VM's token."];
  if (request.headers['transfer-encoding'] || Number(request.headers['content-length'] ?? 0) > MOST_BYTES)
    return [413, `A reason needs a Content-Length, of at most ${MOST_BYTES} bytes.`];
  const reason = (await text(request)).replace(/\s+/g, ' ').trim().slice(0, LIMITS.signalBytes);
  // A repeat is no error, or a guest that tries again after a lost answer would think that it had failed.
  return [
    200,
    (await take({ success: outcome === 'success', reason }))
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

  static async open(folder: string, socket: string, token: string, take: Take): Promise<SignalServer> {
    const server = createServer(
      { requestTimeout: 10_000, headersTimeout: 10_000, connectionsCheckingInterval: 5000 },
      (request, response) => {
        void answer(request, token, take)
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
      await once(server.listen(`/proc/self/fd/${handle.fd}/${socket}`), 'listening');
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
