import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from '@billet/service';
import { Supervised } from './supervised';

/** A nats-server on loopback. It keeps its port when it is started again. */
export class NatsServer extends Supervised {
  /** The server picks a free port at first. */
  private port = -1;

  constructor(folder: string, log: Logger) {
    super('nats-server', folder, log);
  }

  get url(): string {
    return `nats://127.0.0.1:${this.port}`;
  }

  protected async configure(): Promise<string[]> {
    const settings = [
      `host: 127.0.0.1`,
      `port: ${this.port}`,
      'max_payload: 8MB',
      'jetstream { store_dir: "." }',
      'include "../authority/users.conf"',
    ];
    await writeFile(join(this.folder, 'nats.conf'), `${settings.join('\n')}\n`, { mode: 0o600 });
    return ['-c', 'nats.conf'];
  }

  protected hear(line: string): boolean {
    this.port = Number(/client connections on [\d.]+:(\d+)/.exec(line)?.[1] ?? this.port);
    if (/\[(ERR|FTL)\]/.test(line)) this.log.error({ service: 'nats-server' }, line);
    return line.includes('Server is ready');
  }
}
