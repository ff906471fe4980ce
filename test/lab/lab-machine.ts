import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { sha256 } from '@billet/contracts';
import { guestsUnder } from '../support/guest-processes';
import { eventually } from '../support/wait';

/** Everything in the machine is emulated, and some twenty times slower than usual. */
export const PATIENCE_MS = 1_200_000;
export const LAB_ADDRESS = '10.6.0.2';

/**
 * A Debian machine under QEMU's emulation of an AMD processor, in which KVM works. Its only network is a namespace of its
 * own. With `LAB_FOLDER` it is left running there, and the next run goes on with it.
 */
export class LabMachine {
  private readonly kept = process.env.LAB_FOLDER;
  readonly folder = this.kept ? resolve(this.kept) : mkdtempSync(join(tmpdir(), 'billet-lab-'));
  private readonly namespace = `billet-lab-${sha256(this.folder).slice(0, 6)}`;
  /** What goes before a command that has to reach the machine. */
  readonly prefix = ['ip', 'netns', 'exec', this.namespace];
  private readonly image = execFileSync('bash', ['test/lab/build-machine.sh'], { encoding: 'utf8' }).trim();

  private get pid(): number | undefined {
    return guestsUnder(this.folder).get('lab');
  }

  /** Boots it, unless it runs, and waits until it can be logged in to. */
  async powerOn(): Promise<void> {
    const disk = join(this.folder, 'disk.qcow2');
    mkdirSync(this.folder, { recursive: true });
    if (!existsSync(disk))
      execFileSync('qemu-img', ['create', '-q', '-f', 'qcow2', '-F', 'raw', '-b', join(this.image, 'disk.img'), disk]);
    if (!existsSync(join('/run/netns', this.namespace))) {
      execFileSync('ip', ['netns', 'add', this.namespace]);
      // ip shows this file as /etc/hosts inside the namespace.
      mkdirSync(join('/etc/netns', this.namespace), { recursive: true });
      writeFileSync(join('/etc/netns', this.namespace, 'hosts'), `127.0.0.1 localhost\n${LAB_ADDRESS} lab\n`);
      const input = 'link set lo up\ntuntap add lab mode tap\naddress add 10.6.0.1/24 dev lab\nlink set lab up';
      execFileSync('ip', ['-n', this.namespace, '-batch', '-'], { input });
    }
    const qemu = [
      ...['qemu-system-x86_64', '-name', 'guest=lab', '-daemonize', '-nodefaults', '-display', 'none'],
      ...['-accel', 'tcg', '-cpu', 'EPYC,+svm,+npt', '-smp', '2', '-m', '6G', '-device', 'virtio-rng-pci'],
      ...['-kernel', join(this.image, 'vmlinuz'), '-initrd', join(this.image, 'initrd.img')],
      ...['-append', 'root=LABEL=root console=ttyS0 net.ifnames=0 mitigations=off no_timer_check'],
      ...['-drive', `file=${disk},if=virtio`, '-serial', `file:${join(this.folder, 'console.log')}`],
      ...['-nic', 'tap,ifname=lab,script=no,downscript=no,model=virtio-net-pci'],
    ];
    // A QEMU that has just been killed holds its lock on the disk for a moment longer.
    await eventually(() => this.pid ?? execFileSync('ip', [...this.prefix.slice(1), ...qemu], { stdio: 'ignore' }));
    await eventually(() => this.bootId(), PATIENCE_MS);
  }

  /** What the machine's kernel had not yet written is lost. */
  async cutPower(): Promise<void> {
    const { pid } = this;
    if (pid !== undefined) process.kill(pid, 'SIGKILL');
    await eventually(() => this.pid === undefined);
  }

  async reboot(): Promise<void> {
    const before = await this.bootId();
    await this.run('systemd-run --quiet --on-active=1 systemctl reboot');
    await eventually(async () => (await this.bootId()) !== before, PATIENCE_MS);
  }

  /** Starts a shell script as root, in /root. */
  start(script: string) {
    const options = [
      ...['BatchMode=yes', 'StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null', 'LogLevel=ERROR'],
      ...['ConnectTimeout=60', 'ServerAliveInterval=30', 'ServerAliveCountMax=6'],
    ].flatMap((option) => ['-o', option]);
    const ssh = ['ssh', '-F', 'none', '-i', join(this.image, 'key'), ...options, `root@${LAB_ADDRESS}`];
    const child = spawn('ip', [...this.prefix.slice(1), ...ssh, `set -euo pipefail\n${script}`]);
    const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]).then(([out, errors]) => {
      if (child.exitCode !== 0) throw new Error(`In the lab:\n${script}\n${out.slice(-3000)}${errors.slice(-3000)}`);
      return out.trim();
    });
    return { input: child.stdin, ended };
  }

  /** Runs a shell script, and gives its output. */
  run(script: string, stdin: string | Buffer = ''): Promise<string> {
    const { input, ended } = this.start(script);
    input.on('error', () => undefined).end(stdin);
    return ended;
  }

  async copy(file: string, to: string): Promise<void> {
    await this.run(`install -D /dev/stdin ${to}`, readFileSync(file));
  }

  async close(): Promise<void> {
    if (this.kept) return;
    await this.cutPower();
    execFileSync('ip', ['netns', 'delete', this.namespace]);
    for (const folder of [this.folder, join('/etc/netns', this.namespace)]) rmSync(folder, { recursive: true });
  }

  private bootId(): Promise<string> {
    return this.run('cat /proc/sys/kernel/random/boot_id');
  }
}
