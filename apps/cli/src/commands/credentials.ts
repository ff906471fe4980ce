import { existsSync } from 'node:fs';
import { copyFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { newTaskId } from '@billet/bus';
import type { Authority, Issued } from '@billet/authority';
import { homeFolder, readLocalCluster } from '@billet/client';
import { type CredentialChange, type Credentials, Refused, type Role, tokenFor } from '@billet/contracts';
import { actor } from '../following';
import { UsageError } from '../options';
import { checkedName, type Session } from '../session';

interface FleetFlag {
  readonly fleet?: string;
}

const AUDIT_MS = 3000;

const hasToken = (role: Role): boolean => role === 'operator' || role === 'viewer';

export async function initFleet(
  { out }: Session,
  folder: string,
  { server = [] }: { server?: string[] },
): Promise<void> {
  const bad = server.find((one) => !/^[a-z0-9]([a-z0-9.-]{0,126}[a-z0-9])?$/.test(one));
  if (bad !== undefined)
    throw new UsageError(`"${bad}" is not an IPv4 address or a host name in lower case. Give no port.`);
  if (![0, 1, 3, 5].includes(server.length) || new Set(server).size < server.length)
    throw new UsageError('A fleet has one, three or five different servers. Two could not lose either.');
  const made = await (await import('@billet/authority')).initFleet(folder, server);
  out.result(made, () => {
    out.say(
      made.renewed
        ? `Renewed the certificates and settings in ${folder}.`
        : `Made ${folder}. It holds every key of the fleet, so keep it safe.`,
      'green',
    );
    for (const one of made.servers) out.say(`Copy ${join(folder, 'servers', one)} to /etc/billet on ${one}.`);
    if (!made.renewed) out.say(`To operate it: export BILLET_CREDENTIALS=${join(folder, 'operator.json')}`);
  });
}

export async function initStore({ out }: Session, folder: string): Promise<void> {
  const setup = await (await import('@billet/authority')).readStoreSetup(folder);
  await (await import('@billet/event-store')).initReplicaSet(setup);
  out.result({ members: setup.members }, () => out.say(`The store is ready, on ${setup.members.join(', ')}.`, 'green'));
}

async function authorityOf({ fleet }: FleetFlag): Promise<Authority> {
  const { Authority: Found } = await import('@billet/authority');
  const folder = fleet || join(homeFolder(), 'authority');
  if (Found.exists(folder)) return Found.open(folder);
  throw new Refused(
    fleet
      ? `${fleet} is not a fleet's folder. "billet init-fleet" makes one.`
      : `No cluster has run in ${homeFolder()}. For a fleet, give its folder with --fleet.`,
  );
}

/** Writes the register's changes to the audit log, if this command reaches the bus that they are for. Returns whether it did. */
async function recordChanges(session: Session, authority: Authority): Promise<boolean> {
  const ca = session.credentials?.ca ?? null;
  const record = (changes: CredentialChange[]): Promise<unknown> =>
    session.ask('credentialChanges', { changes }, AUDIT_MS);
  if (ca !== (authority.fleet?.ca ?? null) || (ca === null && process.env.BILLET_NATS_URL)) return false;
  return authority.audit(record).then(
    () => true,
    () => false,
  );
}

/** Saves changed credentials, and returns what is left for the operator to do. */
async function publish(
  session: Session,
  authority: Authority,
  command: CredentialChange['command'],
  { role, name, team }: Issued,
  words: string,
): Promise<string> {
  const detail = `${words} the ${role} ${name}`;
  authority.unaudited.push({ id: newTaskId(), at: Date.now(), actor: actor(), command, team: team ?? null, detail });
  await authority.save();
  if (!authority.fleet) await (await import('@billet/launcher')).reloadUsers(homeFolder());
  const isRecorded = await recordChanges(session, authority);
  if (!authority.fleet) return 'It is in effect.';
  const audited = isRecorded
    ? ''
    : " The audit log gets it at the next of these commands that reaches the fleet with an operator's credentials.";
  return `It takes effect once each server has its users.conf from ${join(authority.folder, 'servers')}, and NATS is reloaded.${audited}`;
}

/** Writes new credentials to a file that is not there yet, and removes it again unless they are saved. */
async function handOut(
  file: string,
  issued: Credentials,
  save: () => Promise<string>,
): Promise<{ next: string; result: object }> {
  const { role, name, team } = issued;
  if (existsSync(file)) throw new Refused(`${file} is already there. Name another file with --out.`);
  await writeFile(file, `${JSON.stringify(issued, null, 2)}\n`, { flag: 'wx', mode: 0o600 });
  const next = await save().catch(async (error: unknown) => {
    await rm(file);
    throw error;
  });
  return { next, result: { role, name, team, file, token: hasToken(role) ? tokenFor(issued) : null } };
}

export async function issueCredentials(
  session: Session,
  role: Role,
  name: string,
  flags: FleetFlag & { out?: string; team?: string },
): Promise<void> {
  const { out } = session;
  const file = flags.out ?? `${checkedName(name, role)}.json`;
  const team = flags.team === undefined ? undefined : checkedName(flags.team, 'team');
  if (team !== undefined && !hasToken(role)) throw new UsageError('Only an operator or a viewer can be of a team.');
  const authority = await authorityOf(flags);
  const issued = authority.issue(role, checkedName(name, role), { team });
  const { next, result } = await handOut(file, issued, () =>
    publish(session, authority, 'issue-credentials', issued, 'issued to'),
  );
  out.result(result, () =>
    out.say(`Wrote ${file} for the ${role} ${name}${team === undefined ? '' : ` of team ${team}`}. ${next}`),
  );
}

export async function rotateCredentials(
  session: Session,
  role: Role,
  name: string,
  flags: FleetFlag & { out?: string; finish?: boolean },
): Promise<void> {
  const { out } = session;
  const authority = await authorityOf(flags);
  const holder = authority.find(role, name);
  if (flags.finish) {
    authority.finishRotation(role, name);
    const next = await publish(session, authority, 'rotate-credentials', holder, 'took the old key of');
    return out.result({ role, name }, () => out.say(`Took the old key of the ${role} ${name} back. ${next}`));
  }
  const [file, issued] = [flags.out ?? `${name}.new.json`, authority.rotate(role, name)];
  const { next, result } = await handOut(file, issued, () =>
    publish(session, authority, 'rotate-credentials', holder, 'made a new key for'),
  );
  // A server's folder is copied again whenever its certificate is renewed, and must not bring the old key back.
  if (role === 'service' && authority.fleet?.servers.includes(name))
    await copyFile(file, join(authority.serverFolder(name), 'service.json'));
  out.result(result, () => {
    out.say(`Wrote ${file} for the ${role} ${name}. ${next}`);
    out.say(
      `Then put it in the place of the old file. Nothing has to restart. Last, run: billet rotate-credentials ${role} ${name} --finish`,
    );
  });
}

export async function revokeCredentials(session: Session, role: Role, name: string, flags: FleetFlag): Promise<void> {
  const { out } = session;
  const authority = await authorityOf(flags);
  const holder = authority.find(role, name);
  authority.revoke(role, name);
  const next = await publish(session, authority, 'revoke-credentials', holder, 'revoked from');
  out.result({ role, name }, () => out.say(`Revoked the ${role} ${name}. ${next}`));
}

export async function credentials(session: Session, flags: FleetFlag): Promise<void> {
  const authority = await authorityOf(flags);
  await recordChanges(session, authority);
  session.out.list(
    authority.issued,
    [
      ['Role', (row) => row.role],
      ['Name', (row) => row.name],
      ['Team', (row) => row.team ?? null],
      ['Note', (row) => (row.rotating ? 'its old key works too' : null)],
    ],
    'None have been issued.',
  );
}

export function token({ out, credentials: given }: Session): void {
  if (given && !hasToken(given.role))
    throw new Refused(`Only operators and viewers have tokens, and these are a ${given.role}'s credentials.`);
  const local = given?.url || process.env.BILLET_NATS_URL ? null : readLocalCluster(homeFolder());
  const text = given ? tokenFor(given) : local?.token;
  if (text === undefined) throw new Refused('No local cluster is running. For a fleet, give --credentials.');
  out.result({ token: text, api: local?.api ?? null }, () => out.say(text));
}
