import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Credentials, inboxOf, Refused, type Role, ROLES } from '@billet/contracts';
import { nkeys } from '@nats-io/transport-node';
import { z } from 'zod';
import { writeSecret } from './files';
import { rightsOf } from './rights';

export const PORTS = { bus: 4222, routes: 6222, store: 27_017 } as const;

const holderSchema = z.object({
  role: z.enum(ROLES),
  name: z.string(),
  login: z.union([z.object({ nkey: z.string() }), z.object({ user: z.string(), password: z.string() })]),
  /** True for a local cluster's own logins, which are made anew each time that it starts. */
  passing: z.boolean(),
});
type Holder = z.infer<typeof holderSchema>;

const fleetSchema = z.object({
  servers: z.array(z.string()),
  ca: z.string(),
  storeKey: z.string(),
  storePassword: z.string(),
  adminPassword: z.string(),
});
export type FleetSecrets = z.infer<typeof fleetSchema>;

const registerSchema = z.object({
  format: z.literal(1),
  fleet: fleetSchema.nullable(),
  holders: z.array(holderSchema),
});

const registerIn = (folder: string): string => join(folder, 'authority.json');

/**
 * Issues and revokes bus credentials. It keeps a register in a folder, and writes the NATS servers' `users.conf` from
 * it.
 */
export class Authority {
  private constructor(
    readonly folder: string,
    /** Null for a local cluster. */
    public fleet: FleetSecrets | null,
    private holders: Holder[],
  ) {}

  static exists(folder: string): boolean {
    return existsSync(registerIn(folder));
  }

  static async open(folder: string): Promise<Authority> {
    if (!Authority.exists(folder)) return new Authority(folder, null, []);
    const { fleet, holders } = registerSchema.parse(JSON.parse(await readFile(registerIn(folder), 'utf8')));
    return new Authority(folder, fleet, holders);
  }

  get issued(): Pick<Holder, 'role' | 'name'>[] {
    return this.holders.flatMap(({ role, name, passing }) => (passing ? [] : { role, name }));
  }

  has(role: Role, name: string): boolean {
    return this.issued.some((one) => one.role === role && one.name === name);
  }

  serverFolder(server: string): string {
    return join(this.folder, 'servers', server);
  }

  issue(role: Role, name: string, passing = false): Credentials {
    if (!passing && this.has(role, name))
      throw new Refused(`The ${role} ${name} has credentials. To replace them, run "billet revoke-credentials" first.`);
    const key = nkeys.createUser();
    this.holders.push({ role, name, login: { nkey: key.getPublicKey() }, passing });
    const { servers = [], ca = null, storePassword = '' } = this.fleet ?? {};
    const at = (port: number): string[] => servers.map((server) => `${server}:${port}`);
    const store = `mongodb://billet:${storePassword}@${at(PORTS.store).join()}/billet?replicaSet=billet&authSource=admin`;
    return {
      format: 1,
      role,
      name,
      url:
        this.fleet &&
        at(PORTS.bus)
          .map((server) => `tls://${server}`)
          .join(),
      seed: Buffer.from(key.getSeed()).toString(),
      inbox: inboxOf(role, name),
      ca,
      store: this.fleet && role === 'service' ? store : null,
      offLimits: role === 'host' ? Object.values(PORTS).flatMap(at) : [],
    };
  }

  revoke(role: Role, name: string): void {
    if (!this.has(role, name))
      throw new Refused(`The ${role} ${name} has no credentials. "billet credentials" lists who has.`);
    this.holders = this.holders.filter((one) => one.passing || one.role !== role || one.name !== name);
  }

  /**
   * Replaces the logins of a local cluster's previous run. The owner gets every right, since the owner can read the
   * store anyway.
   */
  beginRun(user: string, password: string): void {
    const owner: Holder = { role: 'service', name: user, login: { user, password }, passing: true };
    this.holders = [owner, ...this.holders.filter(({ passing }) => !passing)];
  }

  async save(): Promise<void> {
    const { folder, fleet, holders } = this;
    await writeSecret(registerIn(folder), { format: 1, fleet, holders });
    const users = holders.map(
      ({ role, name, login }) =>
        `  # ${role} ${name}\n  ${JSON.stringify({ ...login, permissions: rightsOf(role, name) })}\n`,
    );
    for (const place of fleet ? fleet.servers.map((server) => this.serverFolder(server)) : [folder])
      await writeSecret(join(place, 'users.conf'), `authorization { timeout: 10, users: [\n${users.join('')}] }\n`);
  }
}
