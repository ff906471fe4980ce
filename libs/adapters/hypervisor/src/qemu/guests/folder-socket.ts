import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { connect, type Socket } from 'node:net';

/**
 * Connects to a socket in a folder. A socket's path may have only 107 bytes, so this goes through the folder's file
 * descriptor.
 */
export async function connectIn(folder: string, name: string): Promise<Socket> {
  const handle = await open(folder, 'r');
  const socket = connect(`/proc/self/fd/${handle.fd}/${name}`).on('error', () => undefined);
  await once(socket, 'connect').finally(() => handle.close());
  return socket;
}
