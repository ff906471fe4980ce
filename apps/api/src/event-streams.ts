import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { type Bus, Unanswered } from '@billet/bus';
import { deploymentStream, LIMITS, type Reply, STREAMS } from '@billet/contracts';
import { batched } from '@billet/event-store';
import { BUS } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { type EventPage, EventPages } from './event-pages';
import { HttpProblem } from './problems';

/** The last version that was sent of each stream. As an id it reads `fleet:12,deployment/shop:40`. */
type Position = Map<string, number>;

/** The feed only prompts a read of the store. It can lose messages, so the store is read this often in any case. */
const LOOK_MS = 5000;
/** A brief stream is read more often, since it is also how a page knows that Billet still answers. */
const BRIEF_LOOK_MS = 2000;
const SHORTEST_GAP_MS = 100;
/** With more streams than this an id is long, so only the last event of a batch has one. */
const FEW_STREAMS = 20;

function positionIn(id: string): Position {
  const parts = id === 'start' ? [] : id.split(',').map((part) => /^([\w./-]+):(\d{1,15})$/.exec(part));
  if (parts.includes(null))
    throw new HttpProblem(400, 'That is neither the id of an event of this stream, nor "start".');
  return new Map(parts.map((part) => [part?.[1] ?? '', Number(part?.[2])]));
}

const idOf = (position: Position): string => Array.from(position, (part) => part.join(':')).join() || 'start';

interface Wanted {
  readonly deployment: string | null;
  readonly from: string | undefined;
  readonly brief: boolean;
}

/**
 * Sends the names and versions of the streams that have grown. An empty list says that the store has answered, and
 * nothing is new.
 */
async function announce(
  position: Position,
  heads: Position,
  response: ServerResponse,
  signal: AbortSignal,
): Promise<void> {
  const moved = [...heads].filter(([stream, head]) => position.get(stream) !== head);
  for (const [stream, head] of moved) position.set(stream, head);
  if (!response.write(`data: ${JSON.stringify(moved)}\n\n`)) await once(response, 'drain', { signal });
}

/** Server-sent events, read from the store, so that any replica can resume any stream without a gap. */
@Injectable()
export class EventStreams {
  private readonly sleepers = new Set<AbortController>();
  private published = 0;
  private open = 0;
  private feed: { unsubscribe(): void } | null = null;

  private readonly pages: EventPages;
  /** Clients that look at the same moment share one query. */
  private readonly heads = batched(async (askers: null[]): Promise<Reply<'heads'>[]> => {
    const heads = await this.bus.ask('heads', {});
    return askers.map(() => heads);
  });

  constructor(@Inject(BUS) private readonly bus: Bus) {
    this.pages = new EventPages(bus);
  }

  /**
   * Serves one stream, until its caller leaves or is no longer `allowed`. It throws only before it calls `respond`. `bus` is
   * the caller's, and says which streams it may read.
   */
  async serve(
    bus: Bus,
    { deployment, from, brief }: Wanted,
    allowed: () => Promise<boolean>,
    respond: () => ServerResponse,
  ): Promise<void> {
    if (this.open >= LIMITS.eventStreams)
      throw new HttpProblem(429, `${LIMITS.eventStreams} streams are open, which is the most that one replica takes.`, {
        'retry-after': '10',
      });
    const heads = async (): Promise<Position> =>
      new Map(
        (await (bus.team === null ? this.heads(null) : bus.ask('heads', {}))).filter(
          ([stream]) => deployment === null || stream === deploymentStream(deployment),
        ),
      );
    const position = brief ? positionIn('start') : from === undefined ? await heads() : positionIn(from);
    const response = respond();
    const gone = new AbortController();
    response.once('close', () => gone.abort());
    response.writeHead(200, {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store',
      'x-accel-buffering': 'no',
    });
    response.write(`retry: 1000\nid: ${idOf(position)}\n\n`);
    this.count(1);
    try {
      while (!response.destroyed && (await allowed())) {
        const published = this.published;
        await heads()
          .then((now) =>
            brief ? announce(position, now, response, gone.signal) : this.catchUp(position, now, response, gone.signal),
          )
          .catch((error: unknown) => {
            if (!(error instanceof Unanswered)) throw error;
          });
        await setTimeout(SHORTEST_GAP_MS);
        if (published === this.published && (await this.slept(brief ? BRIEF_LOOK_MS : LOOK_MS, gone.signal)))
          response.write(':\n\n');
      }
    } catch {
      // The client connects again, and is then told what is wrong.
    }
    this.count(-1);
    response.end();
  }

  private async catchUp(
    position: Position,
    heads: Position,
    response: ServerResponse,
    signal: AbortSignal,
  ): Promise<void> {
    for (const [stream, head] of heads) {
      // After a restore a stream is shorter than it was.
      if ((position.get(stream) ?? 0) > head) position.set(stream, head);
      while ((position.get(stream) ?? 0) < head && !signal.aborted) {
        const send = (events: EventPage): number => {
          const frames = events.map(({ version, json }, at) => {
            position.set(stream, version);
            const id = position.size <= FEW_STREAMS || at === events.length - 1 ? `id: ${idOf(position)}\n` : '';
            return `${id}data: ${json}\n\n`;
          });
          response.write(frames.join(''));
          return frames.length;
        };
        if ((await this.pages.next(stream, position.get(stream) ?? 0, head, send, signal)) === 0) break;
        if (response.writableNeedDrain) await once(response, 'drain', { signal });
      }
    }
  }

  /** Waits, and returns false if an event was published first. */
  private async slept(ms: number, gone: AbortSignal): Promise<boolean> {
    const woken = new AbortController();
    const wake = (): void => woken.abort();
    gone.addEventListener('abort', wake);
    this.sleepers.add(woken);
    const whole = await setTimeout(ms, true, { signal: woken.signal, ref: false }).catch(() => false);
    this.sleepers.delete(woken);
    gone.removeEventListener('abort', wake);
    return whole;
  }

  /** Counts open streams. The feed is heavy in a large fleet, so it is subscribed to only while one is open. */
  private count(change: number): void {
    this.open += change;
    const callback = (): void => {
      this.published++;
      for (const sleeper of this.sleepers) sleeper.abort();
    };
    if (this.open > 0) this.feed ??= this.bus.connection.subscribe(STREAMS.events.subjects, { callback });
    else {
      this.feed?.unsubscribe();
      this.feed = null;
    }
  }
}
