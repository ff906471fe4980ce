import { randomInt } from 'node:crypto';
import { networkInterfaces } from 'node:os';
import { messageOf, type MigrationPorts } from '@billet/contracts';
import type { BlockedAddress } from '../network/taps';

/** Calls `listen` with one port of the range after another, until it finds one free. */
export async function onFreePort(
  { first, last }: MigrationPorts,
  listen: (port: number) => Promise<unknown>,
): Promise<number> {
  const count = last - first + 1;
  const start = randomInt(count);
  for (let tried = 0; tried < count; tried++) {
    const port = first + ((start + tried) % count);
    try {
      await listen(port);
      return port;
    } catch (error) {
      if (!/address already in use/i.test(messageOf(error))) throw error;
    }
  }
  throw new Error(`it has no free port from ${first} to ${last}`);
}

/** The migration ports of the address's whole subnet, since the other hosts listen there too. */
export function closedToGuests({ address, first, last }: MigrationPorts): BlockedAddress {
  const own = Object.values(networkInterfaces())
    .flat()
    .find((one) => one?.address === address);
  return { ip: own?.cidr ?? address, port: first, lastPort: last };
}
