import { setTimeout } from 'node:timers/promises';
import type { Bus } from '@billet/bus';
import { DEPLOYMENT_STREAMS, FLEET_STREAM } from '@billet/contracts';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';

/** Events that follow each other in one stream, each as JSON. */
export type EventPage = readonly { readonly version: number; readonly json: string }[];

const PAGE_EVENTS = 500;
const SHARED_BYTES = 32 * 2 ** 20;
/** Short, since after a restore a version may mean another event. */
const SHARED_MS = 5000;
/** The share of the time that goes to readers who are far behind. */
const BACKLOG_SHARE = 0.25;

interface Wanted {
  readonly stream: string;
  readonly after: number;
  readonly limit: number;
}

/** Reads events for the streams' clients. Those at the same place share a read, and those far behind take turns. */
export class EventPages {
  private readonly turns = pLimit(1);
  private readonly pages = new LRUCache<string, EventPage, Wanted>({
    maxSize: SHARED_BYTES,
    sizeCalculation: (page) => page.reduce((sum, { json }) => sum + json.length, 1),
    ttl: SHARED_MS,
    ttlAutopurge: true,
    ignoreFetchAbort: true,
    fetchMethod: (_, __, { context }) => this.read(context),
  });

  constructor(private readonly bus: Bus) {}

  /**
   * Calls `send` with the events after a version. For a client that is more than a page behind, that waits for its turn, so
   * that no number of them slows a command, or a client that keeps up.
   */
  async next<T>(
    stream: string,
    after: number,
    head: number,
    send: (page: EventPage) => T,
    signal: AbortSignal,
  ): Promise<T> {
    const context = { stream, after, limit: Math.min(head - after, PAGE_EVENTS) };
    const sendPage = async (): Promise<T> => {
      signal.throwIfAborted();
      return send((await this.pages.fetch(`${stream} ${after} ${context.limit}`, { context })) ?? []);
    };
    if (head - after <= PAGE_EVENTS) return sendPage();
    return this.turns(async () => {
      const began = performance.now();
      const sent = await sendPage();
      await setTimeout((performance.now() - began) * (1 / BACKLOG_SHARE - 1));
      return sent;
    });
  }

  private async read({ stream, after, limit }: Wanted): Promise<EventPage> {
    const page = { after, limit };
    const events = await (stream.startsWith(DEPLOYMENT_STREAMS)
      ? this.bus.ask('deploymentEvents', { ...page, deployment: stream.slice(DEPLOYMENT_STREAMS.length) })
      : this.bus.ask(stream === FLEET_STREAM ? 'fleetEvents' : 'restoreEvents', page));
    return events.map((event) => ({ version: event.version, json: JSON.stringify(event) }));
  }
}
