import { constants, existsSync } from 'node:fs';
import { mkdir, open, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { bug } from '@billet/contracts';
import { QEMU, run } from './programs';

/** What this host and its QEMU can do for a guest. It is found once, when the agent starts. */
export interface Features {
  /** The versioned name of QEMU's default machine type, such as pc-i440fx-7.2. */
  readonly machine: string;
  /** QEMU's major version. */
  readonly major: number;
  /**
   * Who QEMU runs as. `own`: a user for each VM. `nobody`: one user for all, in a container that has no ids to spare.
   * `agent`: the agent's user, which is not root and so cannot become another.
   */
  readonly user: 'own' | 'nobody' | 'agent';
  /** Whether each VM gets a systemd scope. */
  readonly scopes: boolean;
  readonly vhost: boolean;
  /** Whether the data folder's file system takes O_DIRECT. */
  readonly directIo: boolean;
}

const opens = (path: string, flags: number): Promise<boolean> =>
  open(path, flags, 0o600).then(
    (file) => file.close().then(() => true),
    () => false,
  );

async function takesDirectIo(dataFolder: string): Promise<boolean> {
  const path = join(dataFolder, 'direct-io-probe');
  await mkdir(dataFolder, { recursive: true, mode: 0o700 });
  return opens(path, constants.O_CREAT | constants.O_RDWR | constants.O_DIRECT).finally(() =>
    rm(path, { force: true }),
  );
}

async function userOfGuests(): Promise<Features['user']> {
  if (process.getuid?.() !== 0) return 'agent';
  return /^\s*0\s+0\s+4294967295$/m.test(await readFile('/proc/self/uid_map', 'utf8')) ? 'own' : 'nobody';
}

export async function featuresOf(dataFolder: string): Promise<Features> {
  const [machines, user, vhost, directIo] = await Promise.all([
    run(QEMU, ['-machine', 'help']),
    userOfGuests(),
    opens('/dev/vhost-net', constants.O_RDWR),
    takesDirectIo(dataFolder),
  ]);
  const [, machine = bug('QEMU has no machine type pc')] = /^pc .*\(alias of (\S+)\)/m.exec(machines) ?? [];
  const major = Math.max(...Array.from(machines.matchAll(/^pc-i440fx-(\d+)\./gm), ([, one]) => Number(one)));
  return { machine, major, user, scopes: user !== 'agent' && existsSync('/run/systemd/system'), vhost, directIo };
}
