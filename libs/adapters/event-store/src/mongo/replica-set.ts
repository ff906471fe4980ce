import { setTimeout } from 'node:timers/promises';
import { messageOf, Refused } from '@billet/contracts';
import { MongoClient, MongoServerError } from 'mongodb';

export interface ReplicaSetSetup {
  /** HOST:PORT, as the others reach each member. */
  readonly self: string;
  readonly members: readonly string[];
  readonly ca: string;
  readonly storePassword: string;
  readonly adminPassword: string;
}

interface SetConfig {
  version: number;
  members: { priority: number }[];
}

const PATIENCE_MS = 120_000;
/** Error codes which mean that the step was done before. */
const ALREADY = new Set(['AlreadyInitialized', 'Unauthorized', 'Location51003']);

const unlessDone = (step: Promise<unknown>): Promise<unknown> =>
  step.catch((error: unknown) => {
    if (!(error instanceof MongoServerError && ALREADY.has(error.codeName ?? ''))) throw error;
  });

/** Retries a step, since members that are still starting, and elections, make any step fail for a while. */
async function until(what: string, step: () => Promise<unknown>): Promise<void> {
  for (const giveUpAt = Date.now() + PATIENCE_MS; ; await setTimeout(250)) {
    const fault = await step().then(() => null, messageOf);
    if (fault === null) return;
    if (Date.now() > giveUpAt) throw new Refused(`Cannot ${what}: ${fault}`);
  }
}

/** Joins new MongoDB servers into a replica set, with its two users. It runs on one of them, and is safe to repeat. */
export async function initReplicaSet({
  self,
  members,
  ca,
  storePassword,
  adminPassword,
}: ReplicaSetSetup): Promise<void> {
  // MongoDB lets its first user be made from loopback only.
  const url = `mongodb://127.0.0.1:${self.split(':')[1] ?? ''}/admin`;
  const options = { tls: true, ca, directConnection: true, serverSelectionTimeoutMS: 5000 };
  const as = async <T>(password: string | null, use: (client: MongoClient) => Promise<T>): Promise<T> => {
    const client = new MongoClient(url, {
      ...options,
      ...(password !== null && { auth: { username: 'admin', password } }),
    });
    return use(client).finally(() => client.close());
  };
  const run = <T>(password: string | null, command: object): Promise<T> =>
    as(password, (client) => client.db().command(command) as Promise<T>);
  const configOf = async (): Promise<SetConfig> =>
    (await run<{ config: SetConfig }>(adminPassword, { replSetGetConfig: 1 })).config;
  if ((await configOf().catch(() => null))?.members.every(({ priority }) => priority > 0) && members.length > 1) return;

  // Only this member may become the primary until the users exist. The election timeout is half the default, which
  // halves an outage.
  const first = members.map((host, _id) => ({ _id, host, priority: host === self ? 1 : 0 }));
  // A new primary would wait ten seconds for a lost member's newest writes. It has all that a majority acknowledged.
  const settings = { electionTimeoutMillis: 5000, heartbeatIntervalMillis: 500, catchUpTimeoutMillis: 500 };
  await until('join the servers', () =>
    unlessDone(run(null, { replSetInitiate: { _id: 'billet', members: first, settings } })),
  );
  const user = (createUser: string, pwd: string, role: string, db: string): object => ({
    createUser,
    pwd,
    roles: [{ role, db }],
  });
  await until('make the first user', async () => {
    await unlessDone(run(null, user('admin', adminPassword, 'root', 'admin')));
    await unlessDone(run(adminPassword, user('billet', storePassword, 'readWrite', 'billet')));
  });
  await until('let every member stand for election', async () => {
    const config = await configOf();
    const equal = config.members.map((member) => ({ ...member, priority: 1 }));
    await run(adminPassword, { replSetReconfig: { ...config, version: config.version + 1, members: equal } });
  });
}
