import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { connect, createServer, type Server, type TLSSocket } from 'node:tls';
import { entry, messageOf, type Ticket } from '@billet/contracts';
import { z } from 'zod';
import { abortable } from '../../abortable';
import { parseJson } from '../../files';
import { recordSchema } from '../guests/guest-record';

/** How long a migration may go without progress, or without a word from the other host. */
export const STALL_MS = 10_000;
const PING_MS = 1000;

const messageSchema = z.discriminatedUnion('type', [
  /** From the source: all that the target needs to start a QEMU like the source's. Sizes are in bytes. */
  z.object({
    type: z.literal('offer'),
    host: z.string(),
    record: recordSchema,
    files: z.record(z.string(), z.base64()),
    sizes: z.object({ root: z.number(), persistent: z.number().optional() }),
    allocated: z.number(),
    hasBase: z.boolean(),
  }),
  z.object({
    type: z.literal('ready'),
    diskPort: z.number(),
    memoryPort: z.number(),
    hasBase: z.boolean(),
    relays: z.boolean(),
  }),
  /** The source asks the relay to hold new requests back, and the target answers once the older ones have ended. */
  z.object({ type: z.enum(['hold', 'held']) }),
  /** The source's QEMU has sent everything, and stays paused. The target does not run the guest without this. */
  z.object({ type: z.literal('sent'), pausedMs: z.number(), record: recordSchema }),
  z.object({ type: z.literal('ran') }),
  /** The sender has given up, and has that on its disk if it is the target. */
  z.object({ type: z.enum(['never', 'stayed']), error: z.string() }),
  z.object({ type: z.literal('ping') }),
]);
type Message = z.infer<typeof messageSchema>;
export type MessageOf<Type extends Message['type']> = Message & { type: Type };

/** The other host has given the migration up. */
export class GivenUp extends Error {}

const TLS = { ciphers: 'ECDHE-PSK-CHACHA20-POLY1305', minVersion: 'TLSv1.2', maxVersion: 'TLSv1.2' } as const;

/** A server that takes only a peer who has the migration's key. */
export const channelServer = (key: string): Server =>
  createServer({ ...TLS, handshakeTimeout: STALL_MS, pskCallback: () => Buffer.from(key, 'hex') }).on(
    'tlsClientError',
    (_, socket) => socket.destroy(),
  );

/** The two agents' own connection for one migration. It keeps the bus and the store out of the pause. */
export class Channel {
  private readonly lost = new AbortController();
  private readonly inbox = new Map<string, { promise: Promise<Message>; resolve: (message: Message) => void }>();

  constructor(
    private readonly socket: TLSSocket,
    peer: 'source' | 'target',
  ) {
    const pings = setInterval(() => this.send({ type: 'ping' }), PING_MS);
    const silence = setTimeout(
      () => this.lose(new Error(`nothing came from the ${peer} for ${STALL_MS / 1000} seconds`)),
      STALL_MS,
    );
    socket.setNoDelay(true).on('data', () => silence.refresh());
    socket.on('close', () => {
      clearInterval(pings);
      clearTimeout(silence);
      this.lose(new Error(`the connection to the ${peer} was lost`));
    });
    createInterface({ input: socket })
      .on('error', () => undefined)
      .on('line', (line) => this.take(line));
    socket.on('error', () => undefined);
  }

  static async dial({ address, port, key }: Ticket, signal: AbortSignal): Promise<Channel> {
    const pskCallback = (): { psk: Buffer; identity: string } => ({ psk: Buffer.from(key, 'hex'), identity: 'billet' });
    // The key proves who the target is, so there is no certificate to check.
    const socket = connect({ ...TLS, host: address, port, pskCallback, checkServerIdentity: () => undefined });
    const channel = new Channel(socket, 'target');
    await abortable(once(socket, 'secureConnect'), AbortSignal.any([signal, channel.ended])).catch((error: unknown) => {
      socket.destroy();
      throw new Error(`cannot reach ${address}:${port}: ${messageOf(error)}`, { cause: error });
    });
    return channel;
  }

  /** Aborted when the other host gives up, hangs up or falls silent. */
  get ended(): AbortSignal {
    return this.lost.signal;
  }

  send(message: Message): void {
    if (this.socket.writable) this.socket.write(`${JSON.stringify(message)}\n`);
  }

  /** The message of this type, which comes at most once. */
  next<Type extends Message['type']>(type: Type, signal: AbortSignal): Promise<MessageOf<Type>> {
    return abortable(this.slotFor(type).promise as Promise<MessageOf<Type>>, signal);
  }

  close(last?: Message): void {
    if (last) this.send(last);
    this.socket.destroySoon();
  }

  private slotFor(type: string): { promise: Promise<Message>; resolve: (message: Message) => void } {
    return entry(this.inbox, type, () => {
      let resolve: (message: Message) => void = () => undefined;
      const promise = new Promise<Message>((settle) => (resolve = settle));
      return { promise, resolve };
    });
  }

  private take(line: string): void {
    try {
      const message = parseJson(line, messageSchema);
      if (message.type === 'never' || message.type === 'stayed') this.lose(new GivenUp(message.error));
      else this.slotFor(message.type).resolve(message);
    } catch (error) {
      this.lose(new Error('the other agent said something that this one does not understand', { cause: error }));
    }
  }

  private lose(reason: Error): void {
    this.lost.abort(reason);
    this.socket.destroy();
  }
}
