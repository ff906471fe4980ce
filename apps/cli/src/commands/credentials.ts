import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Authority } from '@billet/authority';
import { homeFolder, readLocalCluster } from '@billet/client';
import { Refused, type Role, tokenFor } from '@billet/contracts';
import { UsageError } from '../options';
import { checkedName, type Session } from '../session';

interface FleetFlag {
  readonly fleet?: string;
}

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

/** Saves changed credentials, and returns what is left for the operator to do. */
async function publish(authority: Authority): Promise<string> {
  await authority.save();
  if (authority.fleet)
    return `It takes effect once each server has its users.conf from ${join(authority.folder, 'servers')}, and NATS is reloaded.`;
  await (await import('@billet/launcher')).reloadUsers(homeFolder());
  return 'It is in effect.';
}

export async function issueCredentials(
  { out }: Session,
  role: Role,
  name: string,
  flags: FleetFlag & { out?: string },
): Promise<void> {
  const file = flags.out ?? `${checkedName(name, role)}.json`;
  const authority = await authorityOf(flags);
  const issued = authority.issue(role, checkedName(name, role));
  if (existsSync(file)) throw new Refused(`${file} is already there. Name another file with --out.`);
  await writeFile(file, `${JSON.stringify(issued, null, 2)}\n`, { flag: 'wx', mode: 0o600 });
  const next = await publish(authority).catch(async (error: unknown) => {
    await rm(file);
    throw error;
  });
  out.result({ role, name, file, token: hasToken(role) ? tokenFor(issued) : null }, () =>
    out.say(`Wrote ${file} for the ${role} ${name}. ${next}`),
  );
}

export async function revokeCredentials({ out }: Session, role: Role, name: string, flags: FleetFlag): Promise<void> {
  const authority = await authorityOf(flags);
  authority.revoke(role, name);
  const next = await publish(authority);
  out.result({ role, name }, () => out.say(`Revoked the ${role} ${name}. ${next}`));
}

export async function credentials({ out }: Session, flags: FleetFlag): Promise<void> {
  const { issued } = await authorityOf(flags);
  out.list(
    issued,
    [
      ['Role', (row) => row.role],
      ['Name', (row) => row.name],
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
