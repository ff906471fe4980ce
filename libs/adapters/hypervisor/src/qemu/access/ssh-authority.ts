import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Finding } from '@billet/contracts';
import { commitFile, orIfAbsent, unreadable } from '../../files';
import { run } from '../host/programs';

export const SSH_PORT = 22;
/** The folder, within a VM's, of that VM's own authority. */
export const OWN_AUTHORITY = 'ssh';

/**
 * An SSH certificate authority. A guest trusts it to vouch for operators, so no operator's key is ever in a guest. Each VM
 * has its own, which migrates with it. A VM of an earlier version trusts that of its host.
 */
export class SshAuthority {
  private making: Promise<string> | undefined;

  constructor(private readonly folder: string) {}

  publicKey(): Promise<string> {
    return (this.making ??= this.make().catch((error: unknown) => {
      this.making = undefined;
      throw error;
    }));
  }

  async examine(): Promise<Finding[]> {
    const path = join(this.folder, 'authority');
    try {
      if (existsSync(path)) await this.publicKey();
      return [];
    } catch (error) {
      return [unreadable(path, error, '"billet ssh" cannot reach the VMs that trust it until it is restored.')];
    }
  }

  /** Signs a certificate for one VM. It is valid long enough to log in, even if the guest's clock is a little off. */
  sign(publicKey: string, vm: string, identity: string): Promise<string> {
    return this.inScratch(async (scratch) => {
      await writeFile(join(scratch, 'user.pub'), `${publicKey}\n`);
      await run(
        'ssh-keygen',
        ['-q', '-s', join(this.folder, 'authority'), '-I', identity, '-n', vm, '-V', '-10m:+10m', 'user.pub'],
        scratch,
      );
      return readFile(join(scratch, 'user-cert.pub'), 'utf8');
    });
  }

  private async make(): Promise<string> {
    const path = join(this.folder, 'authority');
    if ((await orIfAbsent(readFile(path), null)) === null) {
      await this.inScratch(async (scratch) => {
        await run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', '', '-f', 'key'], scratch);
        await commitFile(join(scratch, 'key'), path);
      });
    }
    return (await run('ssh-keygen', ['-y', '-f', path])).trim();
  }

  private async inScratch<T>(work: (scratch: string) => Promise<T>): Promise<T> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    const scratch = await mkdtemp(join(this.folder, 'scratch-'));
    return work(scratch).finally(() => rm(scratch, { recursive: true, force: true }));
  }
}
