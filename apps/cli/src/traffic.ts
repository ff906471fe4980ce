import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { counted, messageOf, thousands } from '@billet/contracts';

const PAUSE_MS = 100;
const ANSWER_MS = 120_000;

/** Steady load: one client for each URL, with one request open at a time. No request is retried. */
export class Traffic {
  readonly answers: string[] = [];
  readonly failures: string[] = [];
  private running = true;
  private readonly clients: Promise<void>[];

  /** A function gives the URL of each request in turn. */
  constructor(urls: readonly (string | (() => string))[]) {
    this.clients = urls.map((url) => this.keepAsking(typeof url === 'string' ? () => url : url));
  }

  get summary(): string {
    return `${counted(this.answers.length + this.failures.length, 'request')}, ${thousands(this.failures.length)} failed`;
  }

  /** Waits until so many more requests have ended. */
  async goOn(requests: number): Promise<void> {
    const ended = (): number => this.answers.length + this.failures.length;
    for (const until = ended() + requests; ended() < until;) await setTimeout(PAUSE_MS);
  }

  /** Waits for the requests that are open. */
  async stop(): Promise<void> {
    this.running = false;
    await Promise.all(this.clients);
  }

  private async keepAsking(nextUrl: () => string): Promise<void> {
    for (; this.running; await setTimeout(PAUSE_MS)) {
      const url = nextUrl();
      await answerFrom(url).then(
        (answer) => this.answers.push(answer),
        (error: unknown) => this.failures.push(`${url}: ${messageOf(error)}`),
      );
    }
  }
}

export async function answerFrom(url: string): Promise<string> {
  const request = get(url, { agent: false, signal: AbortSignal.timeout(ANSWER_MS) }).on('error', () => undefined);
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  const body = await text(response);
  // A guest that is cut off in mid-answer can look like one that has finished.
  if (response.statusCode !== 200 || !body.endsWith('\n'))
    throw new Error(`status ${String(response.statusCode)}, ${body.length} bytes`);
  return body.trim();
}
