import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { BusAddress } from '@billet/bus';
import { z } from 'zod';

/** The folder of a local cluster. */
export const homeFolder = (): string => resolve(process.env.BILLET_HOME || join(homedir(), '.billet'));

export const clusterFile = (home: string): string => join(home, 'cluster.json');

const clusterSchema = z.object({
  nats: z.string(),
  api: z.string().nullable().default(null),
  user: z.string(),
  token: z.string(),
  /** The URL of each backend of its own HAProxy. */
  backends: z.record(z.string(), z.string()).default({}),
  pid: z.int(),
  startedAt: z.string(),
});

/** How to reach a running local cluster, and which process it is. */
export type LocalCluster = z.infer<typeof clusterSchema>;

export function readLocalCluster(home: string): LocalCluster | null {
  try {
    return clusterSchema.parse(JSON.parse(readFileSync(clusterFile(home), 'utf8')));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return null;
    throw error;
  }
}

export const addressOf = ({ nats, user, token }: Pick<LocalCluster, 'nats' | 'user' | 'token'>): BusAddress => ({
  url: nats,
  user,
  password: token,
});
