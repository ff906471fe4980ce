import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { messageOf, STREAMS } from '@billet/contracts';
import { LEAST_ROOM_BYTES, roomIn } from '@billet/event-store';
import { type Logger, WorkLoop } from '@billet/service';
import { z } from 'zod';
import { ROOM_TO_START_BYTES } from './home-checks';
import { spareFolderOf, Supervised } from './supervised';

const LOOK_MS = 250;
const portsSchema = z.object({ nats: z.tuple([z.url()]) });

/**
 * A nats-server on loopback, which keeps its port across restarts.
 *
 * Once JetStream has failed to write, the server can hang its clients for good, so it runs from memory while the disk
 * is full. Queries and `billet doctor` then still work, and a command is told why it cannot be stored.
 */
export class NatsServer extends Supervised {
  /** The server picks a free port at first. */
  private port = -1;
  private storage: 'disk' | 'memory' = 'disk';
  private readonly watch = new WorkLoop(async () => {
    await this.followRoom().catch((error: unknown) => this.log.warn(`cannot move the bus: ${messageOf(error)}`));
    return Date.now() + LOOK_MS;
  });

  constructor(folder: string, log: Logger) {
    super('nats-server', folder, log);
  }

  get url(): string {
    return `nats://127.0.0.1:${this.port}`;
  }

  override async start(): Promise<void> {
    await super.start();
    this.watch.nudge();
  }

  override async close(): Promise<void> {
    await this.watch.stop();
    await super.close();
  }

  protected async configure(): Promise<string[]> {
    const { files } = this;
    // A server that was killed leaves this file behind, and the next one may get its process id.
    for (const name of await readdir(files)) if (name.endsWith('.ports')) await rm(join(files, name));
    const dir = JSON.stringify(this.storage === 'disk' ? '.' : files);
    const settings = [
      `host: 127.0.0.1`,
      `port: ${this.port}`,
      'max_payload: 8MB',
      `ports_file_dir: ${dir}`,
      // By default the streams' limits must fit in the space that is free now, though they are seldom reached.
      `jetstream { store_dir: ${dir}, max_file_store: 16GB }`,
      `include ${JSON.stringify(relative(files, join(this.folder, '../authority/users.conf')))}`,
    ];
    await writeFile(join(files, 'nats.conf'), `${settings.join('\n')}\n`, { mode: 0o600 });
    return ['-c', join(files, 'nats.conf')];
  }

  /** The server is ready once it has written its ports to a file. */
  protected async isReady(pid: number): Promise<boolean> {
    const file = join(this.files, `nats-server_${pid}.ports`);
    this.port = Number(new URL(portsSchema.parse(JSON.parse(await readFile(file, 'utf8'))).nats[0]).port);
    return true;
  }

  protected hear(line: string): void {
    if (/\[(ERR|FTL)\]/.test(line)) this.log.error({ service: 'nats-server' }, line);
  }

  private get files(): string {
    return this.storage === 'disk' ? this.folder : spareFolderOf(this.folder);
  }

  private async followRoom(): Promise<void> {
    const free = roomIn(this.folder);
    const spare = spareFolderOf(this.folder);
    if (this.storage === 'disk' && free < LEAST_ROOM_BYTES) {
      this.log.error(`the disk that holds ${this.folder} is full, so the bus runs from memory`);
      await rm(spare, { recursive: true, force: true });
      // mkdir is not recursive, so that it fails on a folder that another user has made in the meantime.
      await mkdir(spare, { mode: 0o700 });
      this.storage = 'memory';
      await this.restart();
      // The queued commands are deleted. Their senders will repeat them and may be refused, so they must not be carried
      // out later after all.
      await rm(join(this.folder, 'jetstream/$G/streams', STREAMS.commands.name), { recursive: true, force: true });
    } else if (this.storage === 'memory' && free >= ROOM_TO_START_BYTES) {
      this.log.info('the disk has room again');
      this.storage = 'disk';
      await this.restart();
      await rm(spare, { recursive: true, force: true });
    }
  }
}
