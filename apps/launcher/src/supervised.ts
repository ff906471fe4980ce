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

export const serverIn = async (folder: string): Promise<ProcessMark | null> =>
  JSON.parse(await orIfAbsent(readFile(markFile(folder), 'utf8'), 'null')) as ProcessMark | null;

/** Ends the server of a launcher that was killed. */
export async function endLeftoverServer(folder: string): Promise<void> {
  const mark = await serverIn(folder);
  if (mark) await terminate(mark);
  await rm(markFile(folder), { force: true });
}

/** A server that a local cluster runs in a folder of its own, and starts again whenever it dies. */
export abstract class Supervised {
  private child: ChildProcess | null = null;
  private closed = false;

  /** `program` is also the name of its Debian package. */
  constructor(
    private readonly program: string,
    protected readonly folder: string,
    protected readonly log: Logger,
  ) {}

  /** Writes its configuration, and gives its arguments. */
  protected abstract configure(): Promise<string[]>;

  /** Takes a line that it logged, and says whether that shows it to be ready. */
  protected abstract hear(line: string): boolean;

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
      this.log.warn(`${this.program} has ended, and is started again`);
      ({ exited } = await this.spawn().catch((error: unknown) => ({
        exited: Promise.resolve(this.log.error(messageOf(error))),
      })));
    }
  }

  private async spawn(): Promise<{ exited: Promise<unknown> }> {
    const { program, folder } = this;
    await mkdir(folder, { recursive: true, mode: 0o700 });
    // Debian puts it in /usr/sbin. Its own process group keeps Ctrl-C from ending it before the services have finished.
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
    const ready = new Promise<boolean>((resolve) => {
      void exited.then(() => resolve(false));
      createInterface({ input: child.stderr }).on('line', (line) => {
        last = line;
        if (this.hear(line)) resolve(true);
      });
    });
    await writeFile(markFile(folder), JSON.stringify(markOf(child.pid ?? 0)));
    if (!(await ready)) throw new Error(`${program} did not start: ${last}`);
    return { exited };
  }
}
