import { createInterface } from 'node:readline';
import { z } from 'zod';
import { connectIn } from './folder-socket';

export const QMP_SOCKET = 'qmp.sock';
/** A monitor takes one client, so the connection that waits for events has a monitor of its own. */
export const EVENTS_SOCKET = 'events.sock';
/** So has a migration. */
export const MIGRATION_SOCKET = 'migration.sock';
const TIMEOUT_MS = 10_000;

const replySchema = z.object({
  id: z.string().optional(),
  return: z.unknown().optional(),
  error: z.object({ desc: z.string() }).optional(),
});

/** Sends one command to the QEMU of a VM's folder. */
export async function qmp(folder: string, command: string, args: object = {}): Promise<unknown> {
  const socket = await connectIn(folder, QMP_SOCKET);
  try {
    return await new Promise((resolve, reject) => {
      socket.setTimeout(TIMEOUT_MS, () => reject(new Error(`QEMU did not answer ${command}`)));
      socket.on('error', reject).on('close', () => reject(new Error(`QEMU hung up on ${command}`)));
      socket.write(
        JSON.stringify({ execute: 'qmp_capabilities' }) +
          JSON.stringify({ execute: command, arguments: args, id: 'ours' }),
      );
      const lines = createInterface({ input: socket }).on('error', reject);
      lines.on('line', (line) => {
        try {
          const reply = replySchema.parse(JSON.parse(line));
          if (reply.error) reject(new Error(`QEMU refused ${command}: ${reply.error.desc}`));
          else if (reply.id === 'ours') resolve(reply.return);
        } catch {
          reject(new Error(`QEMU's answer to ${command} was cut short`));
        }
      });
    });
  } finally {
    socket.destroy();
  }
}

/** Reads QEMU's answer to `query-status`. */
export const statusIn = (answer: unknown): string => z.object({ status: z.string() }).parse(answer).status;

/** Runs a command of QEMU's human monitor. User-mode networking has no QMP commands of its own. */
export const monitor = async (folder: string, line: string): Promise<string> =>
  String(await qmp(folder, 'human-monitor-command', { 'command-line': line }));

/** A connection to QEMU that stays open. */
export interface Monitor {
  /** Sends a command. Resolves to null if QEMU refuses it, is slow, or has yet to answer the one before. */
  ask(command: string, args?: object): Promise<unknown>;
  destroy(): void;
}

const ASK_MS = 2000;

/** Calls `heard` with the name of each of QEMU's events. Null for a VM that 0.2.0 started, which has no such monitor. */
export async function followEvents(folder: string, heard: (event: string) => void): Promise<Monitor | null> {
  const socket = await connectIn(folder, EVENTS_SOCKET).catch(() => null);
  if (!socket) return null;
  let answer: ((line: string) => void) | null = null;
  socket.write(JSON.stringify({ execute: 'qmp_capabilities' }));
  createInterface({ input: socket })
    .on('error', () => undefined)
    .on('line', (line) => {
      if (!line.includes('"id": "ours"')) return heard(/"event": "(\w+)"/.exec(line)?.[1] ?? '');
      answer?.(line);
      answer = null;
    });
  return {
    async ask(command, args = {}) {
      if (answer || !socket.writable) return null;
      socket.write(JSON.stringify({ execute: command, arguments: args, id: 'ours' }));
      const line = await new Promise<string>((resolve) => {
        answer = resolve;
        setTimeout(resolve, ASK_MS, '{}').unref();
      });
      return replySchema.parse(JSON.parse(line)).return ?? null;
    },
    destroy: () => socket.destroy(),
  };
}
