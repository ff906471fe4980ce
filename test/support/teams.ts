import { join } from 'node:path';
import { Bus } from '@billet/bus';
import { addressWith, readCredentials } from '@billet/client';
import { tokenFor } from '@billet/contracts';
import type { EmbeddedCluster } from './embedded-cluster';
import { Caller } from './http';
import { eventually } from './wait';

/** Issues credentials, and connects with them to the bus and to the API. */
export async function signUp(cluster: EmbeddedCluster, role: 'operator' | 'viewer', name: string, team: string | null) {
  await cluster.ok('issue-credentials', role, name, ...(team ? ['--team', team] : []));
  const credentials = readCredentials(join(cluster.folder, `${name}.json`));
  const bus = await eventually(() => Bus.connect(addressWith(credentials, cluster.address.url), 'test', 'service'));
  return {
    role,
    name,
    team,
    bus,
    credentials,
    http: new Caller(cluster.api, tokenFor(credentials)),
    flag: ['--credentials', `${name}.json`],
  };
}
export type Person = Awaited<ReturnType<typeof signUp>>;
