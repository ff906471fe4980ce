import { existsSync } from 'node:fs';
import { copyFile, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { commitFile } from '../../files';
import type { Hardware } from '../guests/hardware';
import { run } from '../host/programs';

const OVMF_CODE = '/usr/share/OVMF/OVMF_CODE_4M.fd';
const OVMF_VARS = '/usr/share/OVMF/OVMF_VARS_4M.fd';
export const VARS_FILE = 'efivars.fd';

export const INSTALL_UEFI = 'On Debian, run: sudo apt-get install ovmf';
export const hasUefi = (): boolean => existsSync(OVMF_CODE);

const SECTOR = 512;
/** The MBR, the GPT's header, and its usual 128 entries. */
const TABLE_SECTORS = 34;
const GPT_ENTRY = 128;
const EFI_SYSTEM = '28732ac11ff8d211ba4b00a0c93ec93b';
const BIOS_BOOT = Buffer.from('Hah!IdontNeedEFI').toString('hex');
const LEGACY_BOOTABLE = 0b100;

/** The firmware for a disk that starts with these bytes: UEFI if it has an EFI partition and no boot code for a BIOS. */
export function firmwareFor(start: Buffer): Hardware['firmware'] {
  const head = Buffer.concat([start], TABLE_SECTORS * SECTOR);
  const hasBootCode = head.subarray(0, 440).some((byte) => byte !== 0);
  if (head.toString('latin1', SECTOR, SECTOR + 8) !== 'EFI PART')
    return !hasBootCode && [450, 466, 482, 498].some((type) => head[type] === 0xef) ? 'uefi' : 'bios';
  const entries = Array.from({ length: 128 }, (_, i) => head.subarray(2 * SECTOR + i * GPT_ENTRY));
  const has = (type: string): boolean => entries.some((entry) => entry.toString('hex', 0, 16) === type);
  // Some partitioners put a stub into every MBR, so boot code counts only with a partition for it to load.
  const bootsByBios = hasBootCode && (has(BIOS_BOOT) || entries.some((entry) => entry.readUInt8(48) & LEGACY_BOOTABLE));
  return has(EFI_SYSTEM) && !bootsByBios ? 'uefi' : 'bios';
}

/** Picks the firmware for a new VM's root disk. For UEFI, it gives the VM its own copy of the firmware's variables. */
export async function prepareFirmware(
  folder: string,
  rootFile: string,
  abandon?: AbortSignal,
): Promise<Hardware['firmware']> {
  const copy = [
    'dd',
    '-f',
    'qcow2',
    '-O',
    'raw',
    `bs=${SECTOR}`,
    `count=${TABLE_SECTORS}`,
    `if=${rootFile}`,
    'of=head',
  ];
  await run('qemu-img', copy, folder, abandon);
  const firmware = firmwareFor(await readFile(join(folder, 'head')));
  await rm(join(folder, 'head'));
  if (firmware === 'bios') return firmware;
  if (!hasUefi()) throw new Error(`its image boots only by UEFI, and there is no ${OVMF_CODE}. ${INSTALL_UEFI}`);
  await copyFile(OVMF_VARS, join(folder, `${VARS_FILE}.draft`));
  await commitFile(join(folder, `${VARS_FILE}.draft`), join(folder, VARS_FILE));
  return firmware;
}

export const firmwareArguments = ({ firmware }: Hardware): string[] =>
  firmware === 'bios'
    ? []
    : [
        '-drive',
        `if=pflash,format=raw,readonly=on,file=${OVMF_CODE}`,
        '-drive',
        // QEMU would otherwise open the file again at a migration, when it no longer has the right to.
        `if=pflash,format=raw,auto-read-only=off,file=${VARS_FILE}`,
      ];
