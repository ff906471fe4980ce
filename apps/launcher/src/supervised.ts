import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { messageOf, Refused, sha256 } from '@billet/contracts';
import { orIfAbsent } from '@billet/hypervisor';
import type { Logger } from '@billet/service';
import { markOf, type ProcessMark, terminate } from './processes';

/**
 * How long a server gets to exit. Neither holds anything that has to be kept, and one that hangs must not hang `billet
 * down`.
 */
const KILL_AFTER_MS = 10_000;
/** A mark is padded to one size and written in place, which works on a full disk too. */
const MARK_BYTES = 100;

const markFile = (folder: string): string => join(folder, 'process.json');

/** A folder in memory, where a server can keep its files while its own folder's disk is full. */
export const spareFolderOf = (folder: string): string => `/dev/shm/billet-${sha256(folder).slice(0, 16)}`;

export const serverIn = async (folder: string): Promise<ProcessMark | null> =>
  JSON.parse((await orIfAbsent(readFile(markFile(folder), 'utf8'), '')) || 'null') as ProcessMark | null;

/** Ends the server of a launcher that was killed. */
export async function endLeftoverServer(folder: string): Promise<void> {
  const mark = await serverIn(folder);
  if (mark) await terminate(mark, KILL_AFTER_MS);
  await rm(markFile(folder), { force: true });
  await rm(spareFolderOf(folder), { recursive: true, force: true });
}

/** A server that a local cluster runs in a folder of its own, and starts again whenever it dies. */
export abstract class Supervised {
  private child: ChildProcess | null = null;
  private closed = false;

  /** `program` is also the name of the server's Debian package. */
  constructor(
    private readonly program: string,
    protected readonly folder: string,
    protected readonly log: Logger,
  ) {}

  /** Writes the server's configuration, and returns its arguments. */
  protected abstract configure(): Promise<string[]>;

  /** Whether the server is ready. It is asked repeatedly while the server starts, and an error counts as no. */
  protected abstract isReady(pid: number): Promise<boolean>;

  /** Takes one line of the server's log. */
  protected abstract hear(line: string): void;

  async start(): Promise<void> {
    await endLeftoverServer(this.folder);
    void this.supervise(await this.spawn());
  }

  async close(): Promise<void> {
    this.closed = true;
    this.child?.kill();
    await endLeftoverServer(this.folder);
  }

  /** Ends the server, and resolves once it has gone. It is then started again, as after a crash. */
  protected async restart(): Promise<void> {
    const mark = markOf(this.child?.pid ?? 0);
    if (mark) await terminate(mark, 1000);
  }

  private async supervise(first: { exited: Promise<unknown> }): Promise<void> {
    for (let { exited } = first; ;) {
      await exited;
      await setTimeout(200, null, { ref: false });
      if (this.closed) return;
      this.log.warn(`${this.program} has ended, and is started again`);
      ({ exited } = await this.spawn().catch((error: unknown) => ({
        exited: Promise.resolve(this.log.error(messageOf(error))),
      })));
    }
  }

  private async spawn(): Promise<{ exited: Promise<unknown> }> {
    const { program, folder } = this;
    await mkdir(folder, { recursive: true, mode: 0o700 });
    // Debian puts the program in /usr/sbin. It gets its own process group, so that Ctrl-C does not end it before the
    // services have finished.
    const env = { PATH: `${process.env.PATH ?? ''}:/usr/sbin` };
    const child = spawn(program, await this.configure(), {
      cwd: folder,
      env,
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    await once(child, 'spawn').catch(() => {
      throw new Refused(`${program} is not installed. On Debian, run: sudo apt-get install ${program}`);
    });
    this.child = child;
    const exited = once(child, 'close');
    let last = '';
    createInterface({ input: child.stderr }).on('line', (line) => this.hear((last = line)));
    const { pid = 0 } = child;
    const mark = JSON.stringify(markOf(pid)).padEnd(MARK_BYTES);
    await writeFile(markFile(folder), mark, { flag: constants.O_WRONLY | constants.O_CREAT }).catch((error: unknown) =>
      this.log.warn(`cannot note the process of ${program}: ${messageOf(error)}`),
    );
    while (!(await this.isReady(pid).catch(() => false)))
      if (await Promise.race([exited, setTimeout(10, null)])) throw new Error(`${program} did not start: ${last}`);
    return { exited };
  }
}
