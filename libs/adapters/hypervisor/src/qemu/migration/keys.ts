import { getDiffieHellman } from 'node:crypto';
import { chmod, chown, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Monitor } from './monitor';

/** The id of QEMU's TLS object. It has one migration at a time. */
export const TLS_OBJECT = 'migration-tls';

const KEY_FILE = 'keys.psk';
const GROUP_FILE = 'dh-params.pem';

/** RFC 3526's 2048-bit group, as PKCS #3. Without the file, a QEMU that listens spends up to seconds on making its own. */
function groupPem(): string {
  const parts = [
    Buffer.from('308201080282010100', 'hex'),
    getDiffieHellman('modp14').getPrime(),
    Buffer.from('020102', 'hex'),
  ];
  return `-----BEGIN DH PARAMETERS-----\n${Buffer.concat(parts).toString('base64').replace(/.{64}/g, '$&\n')}\n-----END DH PARAMETERS-----\n`;
}

/** Gives QEMU the migration's key. It reads it from its folder, as the VM's own user, who has the folder's group. */
export async function installKey(
  monitor: Monitor,
  folder: string,
  key: string,
  endpoint: 'client' | 'server',
): Promise<void> {
  const { uid, gid } = await stat(folder);
  const files = { [KEY_FILE]: `qemu:${key}\n`, ...(endpoint === 'server' && { [GROUP_FILE]: groupPem() }) };
  for (const [name, text] of Object.entries(files)) {
    await writeFile(join(folder, name), text, { mode: 0o600 });
    await chown(join(folder, name), uid, gid);
    await chmod(join(folder, name), 0o640);
  }
  await monitor.run('object-add', { 'qom-type': 'tls-creds-psk', id: TLS_OBJECT, endpoint, dir: '.' });
}

export async function removeKey(monitor: Monitor | null, folder: string): Promise<void> {
  await monitor?.run('object-del', { id: TLS_OBJECT }).catch(() => undefined);
  for (const name of [KEY_FILE, GROUP_FILE]) await rm(join(folder, name), { force: true });
}
