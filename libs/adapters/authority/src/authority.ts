import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  chunked,
  type CredentialChange,
  credentialChangeSchema,
  type Credentials,
  inboxOf,
  LIMITS,
  Refused,
  type Role,
  ROLES,
} from '@billet/contracts';
import { nkeys } from '@nats-io/transport-node';
import { z } from 'zod';
import { writeSecret } from './files';
import { rightsOf } from './rights';

export const PORTS = { bus: 4222, routes: 6222, store: 27_017 } as const;

const holderSchema = z.object({
  role: z.enum(ROLES),
  name: z.string(),
  team: z.string().optional(),
  login: z.union([z.object({ nkey: z.string() }), z.object({ user: z.string(), password: z.string() })]),
  /** True for a local cluster's own logins, which are made anew each time that it starts. */
  passing: z.boolean(),
  /** Present on a key that a rotation has replaced, and that works until the rotation is finished. */
  replaced: z.literal(true).optional(),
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
  /** 2 if a holder has a team. An earlier version must not open that, since it would make the holder fleet-wide. */
  format: z.literal([1, 2]),
  fleet: fleetSchema.nullable(),
  holders: z.array(holderSchema),
  unaudited: z.array(credentialChangeSchema).default([]),
});

/** `rotating`: an old key works too. */
export type Issued = Pick<Holder, 'role' | 'name' | 'team'> & { readonly rotating?: boolean };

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
    /** The changes that have yet to reach the audit log. */
    public unaudited: CredentialChange[] = [],
  ) {}

  static exists(folder: string): boolean {
    return existsSync(registerIn(folder));
  }

  static async open(folder: string): Promise<Authority> {
    if (!Authority.exists(folder)) return new Authority(folder, null, []);
    const { fleet, holders, unaudited } = registerSchema.parse(JSON.parse(await readFile(registerIn(folder), 'utf8')));
    return new Authority(folder, fleet, holders, unaudited);
  }

  get issued(): Issued[] {
    const rotating = new Set(this.holders.flatMap(({ role, name, replaced }) => (replaced ? `${role} ${name}` : [])));
    return this.holders.flatMap(({ role, name, team, passing, replaced }) =>
      passing || replaced
        ? []
        : {
            role,
            name,
            ...(team !== undefined && { team }),
            ...(rotating.has(`${role} ${name}`) && { rotating: true }),
          },
    );
  }

  find(role: Role, name: string): Issued {
    const found = this.issued.find((one) => one.role === role && one.name === name);
    if (!found) throw new Refused(`The ${role} ${name} has no credentials. "billet credentials" lists who has.`);
    return found;
  }

  has(role: Role, name: string): boolean {
    return this.issued.some((one) => one.role === role && one.name === name);
  }

  serverFolder(server: string): string {
    return join(this.folder, 'servers', server);
  }

  issue(
    role: Role,
    name: string,
    { team, passing = false }: Partial<Pick<Holder, 'team' | 'passing'>> = {},
  ): Credentials {
    if (!passing && this.has(role, name))
      throw new Refused(`The ${role} ${name} has credentials. To replace them, run "billet rotate-credentials".`);
    const key = nkeys.createUser();
    const ofTeam = team === undefined ? {} : { team };
    this.holders.push({ role, name, ...ofTeam, login: { nkey: key.getPublicKey() }, passing });
    const { servers = [], ca = null, storePassword = '' } = this.fleet ?? {};
    const at = (port: number): string[] => servers.map((server) => `${server}:${port}`);
    const store = `mongodb://billet:${storePassword}@${at(PORTS.store).join()}/billet?replicaSet=billet&authSource=admin`;
    return {
      format: 1,
      role,
      name,
      ...ofTeam,
      url:
        this.fleet &&
        at(PORTS.bus)
          .map((server) => `tls://${server}`)
          .join(),
      seed: Buffer.from(key.getSeed()).toString(),
      inbox: inboxOf(role, name, team),
      ca,
      store: this.fleet && role === 'service' ? store : null,
      offLimits: role === 'host' ? Object.values(PORTS).flatMap(at) : [],
    };
  }

  /** Issues a new key. The old one works until `finishRotation`. */
  rotate(role: Role, name: string): Credentials {
    const { team } = this.find(role, name);
    for (const one of this.holders) if (!one.passing && one.role === role && one.name === name) one.replaced = true;
    return this.issue(role, name, { team });
  }

  finishRotation(role: Role, name: string): void {
    if (!this.find(role, name).rotating)
      throw new Refused(`The ${role} ${name} has only one key, so there is no rotation to finish.`);
    this.holders = this.holders.filter((one) => !one.replaced || one.role !== role || one.name !== name);
  }

  revoke(role: Role, name: string): void {
    this.find(role, name);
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

  /** Hands the changes to `record`, and forgets them once it has stored them. */
  async audit(record: (changes: CredentialChange[]) => Promise<unknown>): Promise<void> {
    if (this.unaudited.length === 0) return;
    for (const some of chunked(this.unaudited, LIMITS.batch)) await record(some);
    // The register is read again, since another command may have changed it during the wait.
    const [now, recorded] = [await Authority.open(this.folder), new Set(this.unaudited.map(({ id }) => id))];
    now.unaudited = now.unaudited.filter(({ id }) => !recorded.has(id));
    await now.save();
  }

  async save(): Promise<void> {
    const { folder, fleet, holders, unaudited } = this;
    const format = holders.some(({ team }) => team !== undefined) ? 2 : 1;
    await writeSecret(registerIn(folder), { format, fleet, holders, unaudited });
    const users = holders.map(
      ({ role, name, team, login }) =>
        `  # ${role} ${name}\n  ${JSON.stringify({ ...login, permissions: rightsOf(role, name, team) })}\n`,
    );
    for (const place of fleet ? fleet.servers.map((server) => this.serverFolder(server)) : [folder])
      await writeSecret(join(place, 'users.conf'), `authorization { timeout: 10, users: [\n${users.join('')}] }\n`);
  }
}
