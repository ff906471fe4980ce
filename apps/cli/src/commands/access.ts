import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { promisify } from 'node:util';
import { tunnelStream } from '@billet/client';
import { type AccessWay, messageOf, Refused, type Reply } from '@billet/contracts';
import { submit } from '../following';
import { UsageError } from '../options';
import type { Session } from '../session';
import { findInstanceView, oneInstance } from '../target';

/** Ctrl-], as in telnet and virsh. */
const ESCAPE = 0x1d;

async function open(
  session: Session,
  target: string,
  way: AccessWay,
  publicKey: string | null,
): Promise<{ stream: Duplex } & Reply<'tunnelOpen'>> {
  if (session.out.json) throw new UsageError(`"billet ${way}" gives the guest's own output, so it takes no --json.`);
  const { deployment, host } = await findInstanceView(session, target);
  const task = await submit(session, { type: 'access', ...oneInstance(target), way, deployment });
  if (task.error !== null) throw new Refused(task.error);
  const opened = await session.ask('tunnelOpen', { host, deployment, task: task.id, publicKey });
  return { ...opened, stream: tunnelStream((await session.client()).bus, host, opened.tunnel) };
}

async function close(stream: Duplex): Promise<void> {
  if (!stream.closed) await new Promise((resolve) => stream.destroy().once('close', resolve));
}

async function logIn(session: Session, target: string, command: readonly string[], key: string): Promise<void> {
  await promisify(execFile)('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', '', '-f', key]).catch(() => {
    throw new Refused('ssh-keygen cannot be run. On Debian, run: sudo apt-get install openssh-client');
  });
  const { stream, login } = await open(session, target, 'ssh', (await readFile(`${key}.pub`, 'utf8')).trim());
  await writeFile(`${key}-cert.pub`, login?.certificate ?? '');
  stream.on('error', (error) => session.out.complain(`The tunnel broke: ${messageOf(error)}`));
  const door = createServer((socket) => {
    door.close();
    stream.once('close', () => socket.destroy());
    socket
      .on('error', () => undefined)
      .pipe(stream)
      .pipe(socket);
  });
  await once(door.listen(0, '127.0.0.1'), 'listening');
  // The guest's host key is not checked, since the tunnel leads to that VM alone.
  const options = [
    'IdentitiesOnly=yes',
    'BatchMode=yes',
    'StrictHostKeyChecking=no',
    'UserKnownHostsFile=/dev/null',
    'LogLevel=ERROR',
    'ConnectTimeout=60',
  ];
  const where = ['-p', String((door.address() as AddressInfo).port), '-l', login?.user ?? '', '127.0.0.1'];
  const child = spawn(
    'ssh',
    ['-F', '/dev/null', '-i', key, ...options.flatMap((one) => ['-o', one]), ...where, '--', ...command],
    { stdio: 'inherit' },
  );
  // Ctrl-C is left to ssh, so that this process lives to remove the key.
  process.on('SIGINT', () => undefined);
  const [status] = (await once(child, 'exit')) as [number | null];
  if (status === 255)
    session.out.complain(
      `"billet ssh" needs a guest that has finished booting, with sshd and cloud-init. "billet console ${target}" needs neither.`,
    );
  process.exitCode = status ?? 1;
  await close(stream);
}

export async function ssh(session: Session, target: string, command: string[]): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), 'billet-ssh-'));
  await logIn(session, target, command, join(folder, 'key')).finally(() => rm(folder, { recursive: true }));
}

export async function attachConsole(session: Session, target: string): Promise<void> {
  const { stdin, stdout } = process;
  const { stream } = await open(session, target, 'console', null);
  session.out.complain(`This is the serial console of ${target}. Press Enter for a prompt, and Ctrl-] to leave.`);
  if (stdin.isTTY) stdin.setRawMode(true);
  stream.pipe(stdout, { end: false });
  const typing = async (): Promise<void> => {
    for await (const bytes of stdin as AsyncIterable<Buffer>) {
      const at = bytes.indexOf(ESCAPE);
      await new Promise((resolve) => stream.write(at < 0 ? bytes : bytes.subarray(0, at), resolve));
      if (at >= 0) return;
    }
  };
  await Promise.race([typing(), once(stream, 'end')]).finally(() => close(stream));
}
