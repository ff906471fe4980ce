import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { QEMU } from './programs';

export type Accelerator = 'kvm' | 'tcg';

/**
 * A firmware image that does what a boot loader does and a half-working KVM cannot: it enters 32-bit protected mode
 * and returns from an interrupt there. Then it tells QEMU to exit with status 85.
 */
function probeFirmware(): Buffer {
  const rom = Buffer.alloc(0x10000);
  const put = (offset: number, ...code: string[]): number =>
    rom.write(code.join('').replaceAll(' ', ''), offset, 'hex');
  put(0xfff0, 'ea 0000 00f0'); // reset: jmp f000:0000
  put(
    0,
    '2e 0f0116 0001', // lgdt cs:[0x100]
    '0f20c0 0c01 0f22c0', // set cr0.PE
    '66ea 20000f00 0800', // jmp 08:000f0020
  );
  put(
    0x20,
    '66b8 1000 8ed0 bc 00700000', // ss:esp = 10:7000
    '9c 0e 68 40000f00 cf', // iret to 08:000f0040
  );
  put(0x40, 'b02a e6f4 f4'); // out 0xf4, 42
  put(0x100, '1700 08010f00'); // the table's size and address
  put(0x110, 'ffff0000009bcf00', 'ffff00000093cf00'); // flat code and data segments
  return rom;
}

/** Whether guests really run under the accelerator. In a nested VM, /dev/kvm can open and still fail them. */
export async function runsGuests(accelerator: Accelerator, cpuModel = 'qemu64'): Promise<boolean> {
  const folder = await mkdtemp(join(tmpdir(), 'billet-probe-'));
  try {
    await writeFile(join(folder, 'probe.bin'), probeFirmware());
    const machine = [
      '-accel',
      accelerator,
      '-cpu',
      cpuModel,
      '-m',
      '16',
      '-nodefaults',
      '-display',
      'none',
      '-no-reboot',
      '-bios',
      'probe.bin',
    ];
    const qemu = spawn(QEMU, [...machine, '-device', 'isa-debug-exit,iobase=0xf4'], {
      cwd: folder,
      stdio: ['ignore', 'ignore', 'pipe'],
      timeout: 20_000,
    });
    // After this error QEMU pauses, and would wait for ever.
    qemu.stderr.on('data', (text: Buffer) => /internal error|entry failed/.test(text.toString()) && qemu.kill());
    const [status] = (await once(qemu, 'exit')) as [number | null];
    return status === 85;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

let best: Promise<Accelerator> | undefined;

export const bestAccelerator = (): Promise<Accelerator> =>
  (best ??= runsGuests('kvm').then((works) => (works ? 'kvm' : 'tcg')));
