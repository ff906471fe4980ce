import { existsSync, readFileSync } from 'node:fs';
import { type BusAddress, BusUnreachable } from '@billet/bus';
import { BadInput, type Credentials, credentialsSchema, identityIn } from '@billet/contracts';
import { faultIn } from './files';
import { addressOf, homeFolder, readLocalCluster } from './home';

export function readCredentials(file: string): Credentials {
  let text: string;
  try {
    text = readFileSync(file, 'utf8');
  } catch (error) {
    throw faultIn(file, error);
  }
  try {
    return credentialsSchema.parse(JSON.parse(text));
  } catch {
    // The parser's own message could quote the key.
    throw new BadInput([
      { file, line: null, message: 'it is not a file from "billet issue-credentials", or is damaged' },
    ]);
  }
}

export function addressWith(credentials: Credentials, url: string): BusAddress {
  const { seed, inbox, ca } = credentials;
  return { url, seed, inbox, ca: ca ?? undefined, identity: identityIn(credentials) };
}

/**
 * How long to wait for a local cluster's bus. Its launcher restarts the bus after a crash, and when the disk fills or
 * has room again.
 */
const LOCAL_RESTART_MS = 3000;

/** The bus of the fleet that the credentials or the environment name, or else of the local cluster. */
export function findBus(credentials?: Credentials): BusAddress {
  const { BILLET_NATS_URL: given, BILLET_NATS_USER: user, BILLET_NATS_PASSWORD: password } = process.env;
  const url = given || credentials?.url;
  if (url) return credentials ? addressWith(credentials, url) : { url, user, password };
  const local = readLocalCluster(homeFolder());
  if (!local) throw new BusUnreachable(`There is none in ${homeFolder()}.`);
  const address = credentials ? addressWith(credentials, local.nats) : addressOf(local);
  return existsSync(`/proc/${local.pid}`) ? { ...address, restartMs: LOCAL_RESTART_MS } : address;
}
