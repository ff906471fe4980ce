import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Logger } from '@billet/service';
import { Supervised } from './supervised';

/** Finds free ports. They are all held open at once, so that they differ. */
async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** An HAProxy on loopback, with a port for each backend. It does not retry, so a request that is lost shows. */
export class LocalHaProxy extends Supervised {
  private ports: number[] = [];
  private descriptor: number | null = null;

  constructor(
    folder: string,
    private readonly backends: readonly string[],
    log: Logger,
  ) {
    super('haproxy', folder, log);
  }

  get urls(): Record<string, string> {
    return Object.fromEntries(this.backends.map((name, i) => [name, `http://127.0.0.1:${this.ports[i] ?? 0}/`]));
  }

  /** The admin socket's path, through the folder's file descriptor, since a socket's path may have only 107 bytes. */
  get socket(): string {
    return `/proc/self/fd/${(this.descriptor ??= openSync(this.folder, 'r'))}/admin.sock`;
  }

  override async close(): Promise<void> {
    await super.close();
    if (this.descriptor !== null) closeSync(this.descriptor);
  }

  protected async configure(): Promise<string[]> {
    if (this.ports.length === 0) this.ports = await freePorts(this.backends.length);
    const lines = [
      ...['global', 'stats socket unix@admin.sock mode 600 level admin', 'maxconn 400', 'noreuseport'],
      ...['defaults', 'mode http', 'balance roundrobin', 'retries 0'],
      ...['timeout connect 30s', 'timeout client 5m', 'timeout server 5m'],
      ...this.backends.flatMap((name, i) => [`listen ${name}`, `bind 127.0.0.1:${this.ports[i] ?? 0}`]),
    ];
    await writeFile(join(this.folder, 'haproxy.cfg'), `${lines.join('\n')}\n`);
    return ['-W', '-db', '-f', 'haproxy.cfg'];
  }

  /** HAProxy is ready once its admin socket answers. */
  protected async isReady(): Promise<boolean> {
    return (await text(connect(this.socket).end('show info\n'))) !== '';
  }

  protected hear(line: string): void {
    if (line.includes('[ALERT]')) this.log.warn({ service: 'haproxy' }, line);
  }
}
