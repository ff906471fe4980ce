import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { inspectImage } from './image-header';

const folder = mkdtempSync(join(tmpdir(), 'billet-images-'));
afterAll(() => rmSync(folder, { recursive: true }));

function made(...options: string[]) {
  execFileSync('qemu-img', ['create', '-q', ...options, 'image', '3M'], { cwd: folder });
  const bytes = readFileSync(join(folder, 'image'));
  return inspectImage(bytes, bytes.length);
}

it.each([
  [['-f', 'qcow2'], 'qcow2'],
  [['-f', 'qcow2', '-o', 'compat=0.10'], 'qcow2'],
  [['-f', 'raw'], 'raw'],
])('takes what qemu-img makes with %j', (options, format) => {
  expect(made(...options)).toEqual({ format, virtualSize: 3 });
});

it.each([
  [['-f', 'qcow2', '-u', '-F', 'raw', '-b', 'elsewhere'], 'backing file'],
  [['-f', 'qcow2', '-o', 'data_file=elsewhere'], 'external data file'],
  [['-f', 'vmdk'], 'VMDK image'],
  [['-f', 'vmdk', '-o', 'subformat=monolithicFlat'], 'VMDK descriptor'],
  [['-f', 'qed'], 'QED'],
  [['-f', 'qcow'], 'qcow version 1'],
  [['-f', 'vdi'], 'VDI'],
])('refuses what qemu-img makes with %j', (options, cause) => {
  expect(made(...options)).toContain(cause);
});

it('refuses an archive, and an empty file', () => {
  expect(inspectImage(gzipSync('disk'), 24)).toContain('Unpack it first');
  expect(inspectImage(new Uint8Array(), 0)).toBe('it is empty');
});
