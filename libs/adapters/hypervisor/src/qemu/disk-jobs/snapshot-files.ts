import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '@billet/contracts';
import { type BlockNode, type Extent, nameOf } from '../disks/disk-store';
import { type LongRun, runLong } from '../host/programs';

/* A snapshot's file is a qcow2 image with LUKS encryption. Only QEMU's own tools write and read it. */

type Place = Pick<LongRun, 'cwd' | 'signal'>;

const PASSPHRASE_FILE = 'passphrase';
/** The passphrase is read from a file in the scratch space, so that it is on no command line. */
const SECRET = ['--object', `secret,id=key,file=${PASSPHRASE_FILE}`];
const CREATE_TRIES = 20;
const READ_BYTES = 4 * 2 ** 20;

const encrypted = (filename: string): BlockNode => ({
  driver: 'qcow2',
  'encrypt.key-secret': 'key',
  file: { driver: 'file', filename },
});

export const keepPassphrase = (folder: string, passphrase: string): Promise<void> =>
  writeFile(join(folder, PASSPHRASE_FILE), passphrase, { mode: 0o600 });

/** The passphrase is 256 random bits, so it needs no slow key derivation. */
export async function createEncrypted(name: string, bytes: number, place: Place): Promise<void> {
  const options = 'encrypt.format=luks,encrypt.key-secret=key,encrypt.iter-time=10';
  for (let tries = 1; ; tries++) {
    try {
      return await runLong(
        'qemu-img',
        ['create', '-q', ...SECRET, '-f', 'qcow2', '-o', options, name, String(bytes)],
        place,
      );
    } catch (error) {
      // QEMU times the derivation first, and gives up at random where the kernel counts processor time coarsely.
      if (tries === CREATE_TRIES || !messageOf(error).includes('accurate CPU usage')) throw error;
    }
  }
}

/** Copies a whole disk into an empty one, and leaves its zeros out. Without `-O`, any target would be written as raw. */
const convert = (source: BlockNode, target: BlockNode, place: Place, options: readonly string[]): Promise<void> =>
  runLong(
    'qemu-img',
    [
      'convert',
      ...options,
      '-n',
      '--target-is-zero',
      '-W',
      '-O',
      String(target.driver),
      nameOf(source),
      nameOf(target),
    ],
    place,
  );

export const copyWhole = (source: BlockNode, target: BlockNode, place: Place): Promise<void> =>
  convert(source, target, place, ['-t', 'writeback']);

/** The file is not flushed, since a job does not outlive its host anyway. */
export const writeFull = (source: BlockNode, name: string, place: Place): Promise<void> =>
  convert(source, encrypted(name), place, [...SECRET, '-t', 'unsafe']);

function* readsOf(extents: readonly Extent[]): Iterable<string> {
  for (const [offset, length] of extents)
    for (let done = 0; done < length; done += READ_BYTES)
      yield `read -q ${offset + done} ${Math.min(READ_BYTES, length - done)}\n`;
  yield 'flush\n';
}

/** The header names the parent's file together with its secret, so that `qemu-img` can open a whole chain by its last file. */
function setParent(name: string, parent: string | null, place: Place): Promise<void> {
  const backing = parent === null ? ['-b', ''] : ['-F', 'qcow2', '-b', nameOf(encrypted(`${parent}.qcow2`))];
  return runLong('qemu-img', ['rebase', ...SECRET, '-u', ...backing, nameOf(encrypted(name))], place);
}

/** Copies only the extents. The file is laid over the source, and copy-on-read puts into it whatever is read. */
export async function writeChanges(
  source: BlockNode,
  extents: readonly Extent[],
  name: string,
  parent: string,
  place: Place,
): Promise<void> {
  const overlay = nameOf({ ...encrypted(name), backing: source });
  await runLong('qemu-io', [...SECRET, '--copy-on-read', overlay], { ...place, input: readsOf(extents) });
  await setParent(name, parent, place);
}

/** Writes what one file of a chain holds into the target. The parent that its header names is dropped, and never opened. */
export async function applyFile(name: string, target: BlockNode, place: Place): Promise<void> {
  await setParent(name, null, place);
  await runLong('qemu-img', ['commit', '-q', ...SECRET, '-d', nameOf({ ...encrypted(name), backing: target })], place);
}
