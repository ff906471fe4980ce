import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { readFileSync } from 'node:fs';
import { hostname, networkInterfaces } from 'node:os';
import type { Identity } from '@billet/contracts';
import { type ConnectionOptions, type TlsOptions, nkeys } from '@nats-io/transport-node';
import { answerChallenge } from './nkey';

export interface BusAddress {
  /** One or more NATS URLs, separated by commas. */
  readonly url: string;
  readonly user?: string;
  readonly password?: string;
  /** An NKey's seed, in place of a user and a password. */
  readonly seed?: string;
  /** The credentials' file. Its seed is read again at each connection, so that a rotation needs no restart. */
  readonly seedFile?: string;
  /** Whose the credentials are, if they are a person's. */
  readonly identity?: Identity;
  /** The subject prefix on which these credentials may get their replies. */
  readonly inbox?: string;
  /** The certificate, in PEM, of the authority that signed the servers' certificates. If it is set, TLS is required. */
  readonly ca?: string;
  /** How long to wait for an absent server or service, where a supervisor is known to restart it. */
  readonly restartMs?: number;
}

/** The servers in random order, but with this machine's own first. Losing another machine then cuts no connection here. */
function ownFirst(servers: readonly string[]): string[] {
  const own = new Set([
    hostname(),
    ...Object.values(networkInterfaces()).flatMap((all = []) => all.map(({ address }) => address)),
  ]);
  const isOwn = (server: string): boolean => own.has(server.replace(/^.*[/@]|:\d+$/g, ''));
  return servers
    .map((server) => ({ server, rank: isOwn(server) ? -1 : Math.random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ server }) => server);
}

/** Undefined if the file cannot be read, as while it is being copied over. */
function seedIn(file: string | undefined): string | undefined {
  try {
    const { seed } = JSON.parse(readFileSync(file ?? '', 'utf8')) as { seed: string };
    nkeys.fromSeed(Buffer.from(seed));
    return seed;
  } catch {
    return undefined;
  }
}

/** By server, when the certificate that it last showed to this process ends. */
export const SERVER_CERTIFICATE_ENDS = new Map<string, number>();

/** Node's own check. The client library has no other way to a server's certificate. */
function checkAndNote(server: string, certificate: PeerCertificate): Error | undefined {
  SERVER_CERTIFICATE_ENDS.set(server, Date.parse(certificate.valid_to));
  return checkServerIdentity(server, certificate);
}

export function connectionOptions(
  { url, user, password, seed, seedFile, inbox, ca }: BusAddress,
  name: string,
  role: 'service' | 'client',
): ConnectionOptions {
  const servers = url.split(',');
  // On loopback an absent server refuses at once, so only a busy machine could hit the timeout, and it is long. So it
  // is for a fleet's only server. With several it is short, so that a lost one soon gives way to the next.
  const patient = url.includes('//127.0.0.1:') || (servers.length === 1 && (role === 'service' || ca !== undefined));
  return {
    servers: servers.length > 1 ? ownFirst(servers) : servers,
    noRandomize: true,
    user,
    pass: password,
    name,
    timeout: patient ? 10_000 : role === 'service' || ca ? 3000 : 1200,
    maxReconnectAttempts: role === 'service' ? -1 : 200,
    reconnectTimeWait: 250,
    // A server whose machine is lost closes no connection. Missed pings are what make a client try the next server.
    pingInterval: servers.length > 1 ? 1000 : 2000,
    maxPingOut: 3,
    ...(seed !== undefined && { authenticator: (nonce?: string) => answerChallenge(seedIn(seedFile) ?? seed, nonce) }),
    ...(inbox !== undefined && { inboxPrefix: inbox }),
    ...(ca !== undefined && { tls: { ca, checkServerIdentity: checkAndNote } as TlsOptions }),
    noAsyncTraces: true,
  };
}
