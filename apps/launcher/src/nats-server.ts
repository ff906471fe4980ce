import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { messageOf, Refused } from '@billet/contracts';
import { orIfAbsent } from '@billet/hypervisor';
import type { Logger } from '@billet/service';
import { markOf, type ProcessMark, terminate } from './processes';

const markFile = (folder: string): string => join(folder, 'process.json');

/** Ends the server of a launcher that was killed. */
export async function endLeftoverServer(folder: string): Promise<void> {
  const mark = JSON.parse(await orIfAbsent(readFile(markFile(folder), 'utf8'), 'null')) as ProcessMark | null;
  if (mark) await terminate(mark);
  await rm(markFile(folder), { force: true });
}

/** A nats-server on loopback, started again on the same port whenever it dies. */
export class NatsServer {
  /** The server picks a free port at first. */
  private port = -1;
  private child: ChildProcess | null = null;
  private closed = false;

  constructor(
    private readonly folder: string,
    private readonly credentials: { readonly user: string; readonly token: string },
    private readonly log: Logger,
  ) {}

  get url(): string {
    return `nats://127.0.0.1:${this.port}`;
  }

  async start(): Promise<void> {
    await endLeftoverServer(this.folder);
    void this.supervise(await this.spawn());
  }

  async close(): Promise<void> {
    this.closed = true;
    this.child?.kill();
    await endLeftoverServer(this.folder);
  }

  private async supervise(first: { exited: Promise<unknown> }): Promise<void> {
    for (let { exited } = first; ;) {
      await exited;
      await setTimeout(200, null, { ref: false });
      if (this.closed) return;
      this.log.warn('nats-server has ended, and is started again');
      ({ exited } = await this.spawn().catch((error: unknown) => ({
        exited: Promise.resolve(this.log.error(messageOf(error))),
      })));
    }
  }

  private async spawn(): Promise<{ exited: Promise<unknown> }> {
    const { user, token } = this.credentials;
    const settings = [
      `host: 127.0.0.1`,
      `port: ${this.port}`,
      'max_payload: 8MB',
      'jetstream { store_dir: "." }',
      `authorization { user: "${user}", password: "${token}" }`,
    ];
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await writeFile(join(this.folder, 'nats.conf'), `${settings.join('\n')}\n`, { mode: 0o600 });
    // Debian puts it in /usr/sbin. Its own process group keeps Ctrl-C from ending it before the services have finished.
    const env = { PATH: `${process.env.PATH ?? ''}:/usr/sbin` };
    const child = spawn('nats-server', ['-c', 'nats.conf'], {
      cwd: this.folder,
      env,
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    await once(child, 'spawn').catch(() => {
      throw new Refused('nats-server is not installed. On Debian, run: sudo apt-get install nats-server');
    });
    this.child = child;
    const exited = once(child, 'close');
    let last = '';
    const ready = new Promise<boolean>((resolve) => {
      void exited.then(() => resolve(false));
      createInterface({ input: child.stderr }).on('line', (line) => {
        last = line;
        this.port = Number(/client connections on [\d.]+:(\d+)/.exec(line)?.[1] ?? this.port);
        if (line.includes('Server is ready')) resolve(true);
        if (/\[(ERR|FTL)\]/.test(line)) this.log.error({ service: 'nats-server' }, line);
      });
    });
    await writeFile(markFile(this.folder), JSON.stringify(markOf(child.pid ?? 0)));
    if (!(await ready)) throw new Error(`nats-server did not start: ${last}`);
    return { exited };
  }
}
