import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export const QEMU = 'qemu-system-x86_64';

const PACKAGES = {
  [QEMU]: 'qemu-system-x86',
  'qemu-img': 'qemu-utils',
  xorriso: 'xorriso',
  socat: 'socat',
  'ssh-keygen': 'openssh-client',
  ip: 'iproute2',
  nft: 'nftables',
  dnsmasq: 'dnsmasq-base',
  systemctl: 'systemd',
};

/** The agent's own environment may hold the bus's password, and QEMU is what a guest could break into. */
export const CHILD_ENV = { PATH: `${process.env.PATH ?? ''}:/usr/sbin`, LC_ALL: 'C' };

export const lastWords = (output: string): string => output.trim().split('\n').slice(-3).join(' ');

/** Runs a program with no shell. If it fails, the error is the program's own words. */
export async function run(
  program: keyof typeof PACKAGES,
  args: readonly string[],
  cwd?: string,
  signal?: AbortSignal,
): Promise<string> {
  signal?.throwIfAborted();
  try {
    return (await promisify(execFile)(program, args, { cwd, env: CHILD_ENV, signal, timeout: 120_000 })).stdout;
  } catch (error) {
    const { code, stderr, message } = error as NodeJS.ErrnoException & { stderr?: string };
    const missing = `${program} is not installed. On Debian, run: sudo apt-get install ${PACKAGES[program]}`;
    throw new Error(code === 'ENOENT' ? missing : lastWords(stderr ?? '') || message, { cause: error });
  }
}

export async function requirePrograms(): Promise<void> {
  await Promise.all([
    run(QEMU, ['--version']),
    run('qemu-img', ['--version']),
    run('xorriso', ['-version']),
    run('socat', ['-V']),
  ]);
}
