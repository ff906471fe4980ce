import { existsSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { join } from 'node:path';
import type { Finding } from '@billet/contracts';
import { unreadable } from '../../files';
import type { Accelerator } from './accelerator';
import type { Guest } from '../guests/guest';
import { RECORD_FILE } from '../guests/guest-record';

const GIB = 2 ** 30;

/**
 * Checks the accelerator and the free space. Disks are thin, so a file system can fill up while guests are within their
 * claims.
 */
export async function examineHost(dataFolder: string, accelerator: Accelerator): Promise<Finding[]> {
  const { bavail, blocks, bsize } = await statfs(dataFolder);
  const free = (bavail * bsize) / GIB;
  const level = free < 0.25 ? 'fail' : bavail < blocks / 10 ? 'warn' : 'ok';
  return [
    accelerator === 'kvm'
      ? { check: 'kvm', level: 'ok', text: 'guests run under KVM' }
      : { check: 'kvm', level: 'warn', text: 'guests run under software emulation, many times slower than under KVM' },
    {
      check: 'disk',
      level,
      text:
        level === 'ok' ? 'over a tenth of the disk is free' : `only ${free.toFixed(1)} GiB are free in ${dataFolder}`,
    },
  ];
}

export function examineGuests(guests: Iterable<Guest>): Finding[] {
  return [...guests].flatMap(({ id, folder, damage, running }) => {
    if (damage === null || !existsSync(folder)) return [];
    const outlook = running
      ? `${id} still runs, and cannot be started again. Restore the file and restart the agent, or recreate its instance.`
      : `${id} does not run, and cannot be started. Its folder is kept until you remove it.`;
    return unreadable(join(folder, RECORD_FILE), damage, outlook);
  });
}
