import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { BackupKey } from '@billet/backup-store';
import { readSource } from '@billet/client';
import { BadInput, type CephSettings, type Listen, messageOf, Refused } from '@billet/contracts';
import { isMongoUrl } from '@billet/event-store';
import { orIfAbsent, writeJson } from '@billet/hypervisor';
import { loadDocument, type OidcSettings, readFleetFile, readOidcFile, type SimulatedFleet } from '@billet/manifest';
import { z } from 'zod';

export interface UpOptions {
  readonly simulate?: string;
  readonly mongodb?: string;
  readonly balance?: readonly string[];
  readonly fenceCommand?: string;
  readonly port?: number;
  readonly listen?: Listen;
  readonly backupKey?: string;
  readonly ceph?: CephSettings;
  readonly oidc?: string;
  readonly storeKey?: string;
}

const settingsSchema = z.object({
  format: z.literal(1),
  fleet: z.object({ name: z.string(), text: z.string() }).nullable(),
  mongodb: z.string().nullable(),
  /** The backends of the cluster's own HAProxy. */
  balance: z.array(z.string()).default([]),
  fenceCommand: z.string().nullable().default(null),
  /** The port of the dashboard and the API. If it is absent or 0, any free one is used. */
  port: z.int().optional(),
  /** Where metrics and probes are served. */
  listen: z.object({ host: z.string(), port: z.int() }).optional(),
  /** The path of the backup key, if it is not the cluster's own. */
  backupKey: z.string().optional(),
  ceph: z.object({ config: z.string(), user: z.string() }).optional(),
  /** The path of the OpenID provider's file. */
  oidc: z.string().optional(),
});

/** What a local cluster was started with. A later `up` starts the same cluster, with or without the flags. */
export type Settings = z.infer<typeof settingsSchema>;

const fileOf = (home: string): string => join(home, 'settings.json');

export async function savedSettings(home: string): Promise<Settings | null> {
  const text = await orIfAbsent(readFile(fileOf(home), 'utf8'), null);
  return text === null ? null : settingsSchema.parse(JSON.parse(text));
}

export const saveSettings = (home: string, settings: Settings): Promise<void> => writeJson(fileOf(home), settings);

export const fleetOf = ({ fleet }: Settings): SimulatedFleet | null =>
  fleet && readFleetFile(loadDocument({ file: fleet }));

export const readFleet = async (path: string): Promise<SimulatedFleet> =>
  readFleetFile(loadDocument({ file: await readSource(path) }));

export const readOidc = async (path: string | undefined): Promise<OidcSettings | undefined> =>
  path ? readOidcFile(loadDocument({ file: await readSource(path) })) : undefined;

export function requireMongoUrl(given: string | undefined): void {
  if (given !== undefined && !isMongoUrl(given))
    throw new Refused('A MongoDB URL starts with mongodb:// or mongodb+srv://.');
}

/** The absolute path of a backup key, once its file has been found to hold one. */
export async function checkedKey(path: string | undefined): Promise<string | undefined> {
  if (!path) return undefined;
  await BackupKey.read(path).catch((error: unknown) => {
    throw new BadInput([{ file: path, line: null, message: messageOf(error).replace(`${path} is`, 'it is') }]);
  });
  return resolve(path);
}

/** The settings with an absolute path, since QEMU runs in a folder of its own. */
export async function checkedCeph(ceph: CephSettings | undefined): Promise<CephSettings | undefined> {
  if (!ceph) return undefined;
  await readSource(ceph.config);
  return { ...ceph, config: resolve(ceph.config) };
}

export async function settingsFor(
  home: string,
  { simulate, mongodb, balance = [], fenceCommand, port, listen, backupKey, ceph, oidc }: UpOptions,
): Promise<Settings> {
  const saved = await savedSettings(home);
  const fleet = simulate === undefined ? (saved?.fleet ?? null) : await readSource(simulate);
  const settings: Settings = {
    format: 1,
    fleet,
    mongodb: mongodb ?? saved?.mongodb ?? null,
    balance: [...new Set([...(saved?.balance ?? []), ...balance])],
    fenceCommand: (fenceCommand ?? saved?.fenceCommand) || null,
    port: port ?? saved?.port,
    listen: listen ?? saved?.listen,
    backupKey: (await checkedKey(backupKey)) ?? saved?.backupKey,
    ceph: (await checkedCeph(ceph)) ?? saved?.ceph,
    oidc: oidc === undefined ? saved?.oidc : oidc && resolve(oidc),
  };
  await readOidc(settings.oidc);
  const refuse = (has: string): never => {
    throw new Refused(`The cluster in ${home} ${has}. Set BILLET_HOME to another folder for a new one.`);
  };
  requireMongoUrl(mongodb);
  if (saved?.fleet === null && fleet) refuse('has real hosts, and cannot become a simulated one');
  if (saved?.mongodb === null && mongodb !== undefined)
    refuse(
      'keeps its state in the embedded store, not in MongoDB. "billet backup" and "billet restore --mongodb URL" move it',
    );
  return settings;
}
