import type { Image } from './cloud-config';

const MIB = 2 ** 20;
const QCOW = 'QFI\xfb';
const EXTERNAL_DATA_FILE = 1n << 2n;

/** Formats that can point at other files, or that are not disks at all, by where their mark is. */
const FOREIGN = [
  [0, 'KDMV', 'a VMDK image'],
  [0, '# Disk DescriptorFile', 'a VMDK descriptor'],
  [0, 'QED\0', 'a QED image'],
  [0, 'vhdxfile', 'a VHDX image'],
  [0, 'conectix', 'a VHD image'],
  [64, '\x7f\x10\xda\xbe', 'a VDI image'],
  [0, '\x1f\x8b', 'a gzip archive'],
  [0, '\xfd7zXZ', 'an xz archive'],
  [0, '\x28\xb5\x2f\xfd', 'a zstd archive'],
  [257, 'ustar', 'a tar archive'],
] as const;

/** Whether a qcow2 header says that the image's contents are in another file. */
export const hasExternalData = (head: Buffer): boolean =>
  head.readUInt32BE(4) >= 3 && (head.readBigUInt64BE(72) & EXTERNAL_DATA_FILE) !== 0n;

/** What an image is, from its first bytes, or why it is refused. */
export function inspectImage(start: Uint8Array, bytes: number): Pick<Image, 'format' | 'virtualSize'> | string {
  const head = Buffer.alloc(512);
  head.set(start.subarray(0, head.length));
  const marked = (offset: number, mark: string): boolean =>
    head.toString('latin1', offset, offset + mark.length) === mark;
  const convert = 'Make a plain copy with "qemu-img convert -O qcow2", and upload that';
  const foreign = FOREIGN.find(([offset, mark]) => marked(offset, mark))?.[2];
  if (bytes === 0) return 'it is empty';
  if (foreign)
    return `it is ${foreign}, and Billet takes qcow2 and raw disks. ${foreign.endsWith('archive') ? 'Unpack it first' : convert}`;
  if (!marked(0, QCOW)) return { format: 'raw', virtualSize: Math.ceil(bytes / MIB) };

  const version = head.readUInt32BE(4);
  if (version !== 2 && version !== 3) return `it is qcow version ${version}, not qcow2. ${convert}`;
  // A backing file or an external data file would let a guest read whichever of the host's files the image names.
  if (head.readBigUInt64BE(8) !== 0n) return `it has a backing file, so it is not complete in itself. ${convert}`;
  if (hasExternalData(head)) return `it keeps its contents in an external data file. ${convert}`;
  if (head.readUInt32BE(32) !== 0) return `it is encrypted. ${convert}`;
  return { format: 'qcow2', virtualSize: Math.ceil(Number(head.readBigUInt64BE(24)) / MIB) };
}
