import { createHmac, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { messageOf, sha256 } from '@billet/contracts';
import writeFileAtomic from 'write-file-atomic';

/** The secret that all of a backup store's passphrases follow from. It never leaves the scheduler. */
export class BackupKey {
  readonly #secret: string;

  private constructor(secret: string) {
    this.#secret = secret;
  }

  static async read(path: string): Promise<BackupKey> {
    const text = await readFile(path, 'utf8').catch((error: unknown) => {
      throw new Error(`cannot read the backup key: ${messageOf(error)}`);
    });
    if (!/^[!-~]{32,1000}$/.test(text.trim()))
      throw new Error(
        `${path} is no backup key. That is one line of 32 characters or more, as from "openssl rand -hex 32"`,
      );
    return new BackupKey(text.trim());
  }

  static async makeIfAbsent(path: string): Promise<void> {
    if (!existsSync(path)) await writeFileAtomic(path, `${randomBytes(32).toString('hex')}\n`, { mode: 0o600 });
  }

  /** Each disk's snapshots have their own passphrase. It can be worked out with `sha256sum` alone, as the manual shows. */
  passphraseOf(disk: string): string {
    return sha256(`${disk} ${this.#secret}`);
  }

  sign(text: string): string {
    return createHmac('sha256', this.#secret).update(text).digest('hex');
  }
}
