import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { Refused } from '@billet/contracts';
import { z } from 'zod';
import { Authority, type FleetSecrets, PORTS } from './authority';
import { certifyServer, createAuthority } from './certificates';
import { writeSecret } from './files';

/*
 * Writes the configuration of a fleet's servers, one folder for each server. Paths in the files are relative to that
 * folder.
 */

const storeSetupSchema = z.object({
  self: z.string(),
  members: z.array(z.string()),
  ca: z.string(),
  storePassword: z.string(),
  adminPassword: z.string(),
});
type StoreSetup = z.infer<typeof storeSetupSchema>;

export async function readStoreSetup(folder: string): Promise<StoreSetup> {
  const file = join(folder, 'store.json');
  if (!existsSync(file))
    throw new Refused(`There is no ${file}. Give a server's folder, as "billet init-fleet" made it.`);
  return storeSetupSchema.parse(JSON.parse(await readFile(file, 'utf8')));
}

/** Debian resolves a machine's own name to 127.0.1.1, so a server that is known by name listens on all its addresses. */
const bindAddressOf = (server: string): string => (isIP(server) ? server : '0.0.0.0');

function natsConfig(server: string, servers: readonly string[]): string {
  const identity = 'cert_file: "server.pem", key_file: "server.pem", timeout: 10';
  const routes = servers.filter((one) => one !== server).map((one) => `nats://${one}:${PORTS.routes}`);
  const cluster = `cluster {
  name: billet
  listen: "${bindAddressOf(server)}:${PORTS.routes}"
  routes: ${JSON.stringify(routes)}
  # Clients know every server, by the name in its certificate.
  no_advertise: true
  tls { ${identity}, ca_file: "ca.pem" }
}
`;
  return `server_name: "${server.replaceAll('.', '-')}"
listen: "${bindAddressOf(server)}:${PORTS.bus}"
max_payload: 8MB
# A lost machine closes nothing, and its subscriptions would swallow questions until it is noticed.
ping_interval: "3s"
ping_max: 3
jetstream {}
tls { ${identity} }
${routes.length > 0 ? cluster : ''}include "users.conf"
`;
}

/**
 * NATS refuses a reload, and so a revocation, if its data folder was given as a flag. It also refuses to start with
 * both the flag and the setting. The units of 0.2.0 pass the flag with nats.conf, so the setting has a file of its own.
 */
const BUS_CONFIG = 'store_dir: "/var/lib/billet-bus"\ninclude "nats.conf"\n';

const mongoConfig = (server: string): string => `# Its folder is given with --dbpath.
net:
  bindIp: "${isIP(server) ? `${server},127.0.0.1` : bindAddressOf(server)}"
  port: ${PORTS.store}
  unixDomainSocket: { enabled: false }
  tls:
    mode: requireTLS
    certificateKeyFile: server.pem
    CAFile: ca.pem
    allowConnectionsWithoutCertificates: true
security: { authorization: enabled, keyFile: store.key }
replication: { replSetName: billet }
# A secondary would try a lost primary a second time, and no write has a majority meanwhile.
setParameter: { oplogFetcherSteadyStateMaxFetcherRestarts: 0 }
`;

async function newSecrets(folder: string, servers: readonly string[]): Promise<FleetSecrets> {
  if (existsSync(folder) && (await readdir(folder)).length > 0)
    throw new Refused(`${folder} is not empty, and is not a fleet's folder.`);
  if (servers.length === 0) throw new Refused('A new fleet needs its servers: --server ADDRESS, once or three times.');
  const secret = (): string => randomBytes(32).toString('hex');
  const ca = await createAuthority(folder);
  return { servers: [...servers], ca, storeKey: secret(), storePassword: secret(), adminPassword: secret() };
}

/**
 * Creates a fleet's folder. Run on an existing one, it renews certificates and settings, and keeps every key that
 * others rely on.
 */
export async function initFleet(
  folder: string,
  servers: readonly string[],
): Promise<{ servers: string[]; renewed: boolean }> {
  const authority = await Authority.open(folder);
  const renewed = authority.fleet !== null;
  const fleet = (authority.fleet ??= await newSecrets(folder, servers));
  if (servers.length > 0 && servers.toSorted().join() !== fleet.servers.toSorted().join())
    throw new Refused(
      `The fleet in ${folder} has the servers ${fleet.servers.join(', ')}, and they cannot be changed.`,
    );
  if (!renewed) await writeSecret(join(folder, 'operator.json'), authority.issue('operator', 'admin'));
  for (const server of fleet.servers) {
    const { ca, storePassword, adminPassword } = fleet;
    const at = (one: string): string => `${one}:${PORTS.store}`;
    const setup: StoreSetup = { self: at(server), members: fleet.servers.map(at), ca, storePassword, adminPassword };
    const files = {
      'bus.conf': BUS_CONFIG,
      'nats.conf': natsConfig(server, fleet.servers),
      'mongod.conf': mongoConfig(server),
      'server.pem': await certifyServer(folder, server),
      'ca.pem': ca,
      'store.key': fleet.storeKey,
      'store.json': setup,
      ...(!authority.has('service', server) && { 'service.json': authority.issue('service', server) }),
    };
    for (const [name, content] of Object.entries(files))
      await writeSecret(join(authority.serverFolder(server), name), content);
  }
  await authority.save();
  return { servers: fleet.servers, renewed };
}
