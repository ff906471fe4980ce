import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';

export const QEMU = 'qemu-system-x86_64';

const PACKAGES = {
  [QEMU]: 'qemu-system-x86',
  'qemu-img': 'qemu-utils',
  'qemu-io': 'qemu-utils',
  'qemu-storage-daemon': 'qemu-system-common',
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

type Program = keyof typeof PACKAGES;

function faultOf(program: Program, error: unknown): Error {
  const { code, stderr, message } = error as NodeJS.ErrnoException & { stderr?: string };
  const missing = `${program} is not installed. On Debian, run: sudo apt-get install ${PACKAGES[program]}`;
  return new Error(code === 'ENOENT' ? missing : lastWords(stderr ?? '') || message, { cause: error });
}

/** Runs a program with no shell. If it fails, the error is the program's own words. */
export async function run(
  program: Program,
  args: readonly string[],
  cwd?: string,
  signal?: AbortSignal,
): Promise<string> {
  signal?.throwIfAborted();
  try {
    return (await promisify(execFile)(program, args, { cwd, env: CHILD_ENV, signal, timeout: 120_000 })).stdout;
  } catch (error) {
    throw faultOf(program, error);
  }
}

export interface LongRun {
  readonly cwd: string;
  readonly signal?: AbortSignal;
  readonly input?: Iterable<string>;
  /** Gets each line of the program's output, which can be too much to hold as one text. */
  readonly onLine?: (line: string) => void;
  /** How the program is ended. Only one that has something to write out first needs SIGTERM. */
  readonly endWith?: 'SIGKILL' | 'SIGTERM';
}

/** Runs a program for as long as it takes, and no longer than the agent lives. It settles only once the program has ended. */
export async function runLong(program: Program, args: readonly string[], options: LongRun): Promise<void> {
  const { cwd, signal, input = [], onLine, endWith = 'SIGKILL' } = options;
  signal?.throwIfAborted();
  const child = spawn('setpriv', ['--pdeathsig', endWith, '--', program, ...args], { cwd, env: CHILD_ENV });
  const end = (): unknown => child.kill(endWith);
  let stderr = '';
  signal?.addEventListener('abort', end);
  child.stderr.on('data', (text) => (stderr = (stderr + String(text)).slice(-4000)));
  if (onLine) createInterface({ input: child.stdout }).on('line', onLine);
  else child.stdout.resume();
  void pipeline(Readable.from(input), child.stdin).catch(() => undefined);
  const [status] = (await once(child, 'close').finally(() => signal?.removeEventListener('abort', end))) as [
    number | null,
  ];
  signal?.throwIfAborted();
  if (status !== 0) throw faultOf(program, { code: status === 127 && 'ENOENT', stderr, message: `${program} failed` });
}

export async function requirePrograms(): Promise<void> {
  await Promise.all([
    run(QEMU, ['--version']),
    run('qemu-img', ['--version']),
    run('xorriso', ['-version']),
    run('socat', ['-V']),
  ]);
}
