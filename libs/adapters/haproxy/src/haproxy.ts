import { connect, type NetConnectOpts } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Changes, ProxyState, ServerRef } from '@billet/balancing';
import { Refused } from '@billet/contracts';

export interface HaProxyOptions {
  /** HAProxy's runtime API, at level admin: a socket's path, or HOST:PORT. */
  readonly socket: string;
  /** Options for each server. HAProxy does not apply `default-server` to servers that are added at run time. */
  readonly serverOptions?: string;
}

const ANSWER_MS = 10_000;
/** HAProxy 3.2 refuses a line that does not fit its buffer, which is 16 KiB unless it is tuned. */
const LONGEST_LINE = 8000;
const NOT_RUNNING = new Set(['ENOENT', 'ECONNREFUSED']);

const pathOf = ({ backend, name }: ServerRef): string => `${backend}/${name}`;

/** Joins commands, in their order, into as few lines as HAProxy takes. */
function linesOf(commands: readonly string[]): string[] {
  const lines: string[] = [];
  for (const command of commands) {
    const fits = (lines.at(-1)?.length ?? Infinity) + command.length < LONGEST_LINE;
    lines.push(fits ? `${lines.pop() ?? ''};${command}` : command);
  }
  return lines;
}

/** One HAProxy, through its runtime API. */
export class HaProxy {
  private readonly target: NetConnectOpts;
  private readonly serverOptions: string;

  constructor({ socket, serverOptions = '' }: HaProxyOptions) {
    if (/[;\\\p{Cc}]/u.test(serverOptions))
      throw new Refused('Server options are one line, with no semicolon or backslash.');
    const [, host, port] = /^([^/]+):(\d+)$/.exec(socket) ?? [];
    this.target = host === undefined ? { path: socket } : { host, port: Number(port) };
    this.serverOptions = serverOptions;
  }

  async look(): Promise<ProxyState | 'down'> {
    const answer = await this.say(['show stat -1 6 -1']).catch((error: unknown) => {
      if (NOT_RUNNING.has((error as NodeJS.ErrnoException).code ?? '')) return null;
      throw error;
    });
    if (answer === null) return 'down';
    if (!answer.startsWith('# pxname') || !answer.endsWith('\n\n'))
      throw new Error("HAProxy's statistics were cut short");
    // The columns are in a fixed order, and none up to the status can hold a comma.
    const rows = answer
      .trimEnd()
      .split('\n')
      .slice(1)
      .map((line) => line.split(',', 18));
    return {
      backends: new Set(rows.map(([backend = '']) => backend)),
      servers: rows.map(([backend = '', name = '', queued, , current, ...rest]) => ({
        backend,
        name,
        enabled: !rest.at(-1)?.startsWith('MAINT'),
        open: Number(queued) + Number(current),
      })),
    };
  }

  async apply({ add, enable, disable, remove }: Changes): Promise<void> {
    const checked = /(^| )check( |$)/.test(this.serverOptions) ? enable : [];
    // A server in `maint` finishes its requests and gets no new ones. In `drain` it would still get sticky clients.
    const answer = await this.say([
      ...add.map((one) => `add server ${pathOf(one)} ${one.address}:${one.port} ${this.serverOptions}`),
      ...checked.map((one) => `enable health ${pathOf(one)}`),
      ...enable.map((one) => `set server ${pathOf(one)} state ready`),
      ...disable.map((one) => `set server ${pathOf(one)} state maint`),
    ]);
    // HAProxy refuses this while it holds an idle connection to the server. That does no harm, and is tried again.
    await this.say(remove.map((one) => `del server ${pathOf(one)}`));
    const complaint = answer.split('\n').find((line) => line !== '' && line !== 'New server registered.');
    if (complaint !== undefined) throw new Error(`HAProxy refused: ${complaint}`);
  }

  private async say(commands: readonly string[]): Promise<string> {
    let answers = '';
    for (const line of linesOf(commands)) {
      const socket = connect(this.target).setTimeout(ANSWER_MS, () =>
        socket.destroy(new Error('HAProxy does not answer')),
      );
      socket.write(`${line}\n`);
      answers += await text(socket);
    }
    return answers;
  }
}
