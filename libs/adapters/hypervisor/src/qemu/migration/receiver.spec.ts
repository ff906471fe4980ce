import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MIGRATION_SOCKET } from '../guests/qmp';
import { Monitor } from './monitor';
import { runArrived } from './receiver';

/** Runs an arrived guest on a stand-in for QEMU that refuses one command, in a folder whose key cannot be removed. */
async function runRefusing(refused: string) {
  const folder = mkdtempSync(join(tmpdir(), 'billet-arrival-'));
  mkdirSync(join(folder, 'keys.psk'));
  const qemu = createServer((socket) =>
    socket.on('data', (data) => {
      const { id, execute } = JSON.parse(String(data));
      socket.write(`${JSON.stringify(execute === refused ? { id, error: { desc: 'no' } } : { id, return: {} })}\n`);
    }),
  );
  await once(qemu.listen(join(folder, MIGRATION_SOCKET)), 'listening');
  const monitor = await Monitor.open(folder, new AbortController().signal);
  try {
    return await runArrived(monitor, folder);
  } finally {
    monitor.close();
    qemu.close();
    rmSync(folder, { recursive: true });
  }
}

it('counts a guest as running once it goes on, though what follows fails', async () => {
  await expect(runRefusing('announce-self')).resolves.toEqual(expect.any(Number));
  await expect(runRefusing('cont')).rejects.toThrow('QEMU refused cont');
});
