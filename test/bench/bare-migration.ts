import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MIGRATION_SOCKET } from '../../libs/adapters/hypervisor/src/qemu/guests/qmp';
import { Monitor } from '../../libs/adapters/hypervisor/src/qemu/migration/monitor';
import { jobsOf, memoryOf } from '../../libs/adapters/hypervisor/src/qemu/migration/source-qemu';
import { freePort } from '../support/servers';
import { tinyGuest } from '../support/tiny-guest';
import { eventually } from '../support/wait';

/* The tiny guest, migrated by QEMU alone: the same TLS and mirrors as in Billet, with no agent and no record. */

const DRIVES = ['root', 'data'];

export interface Timing {
  readonly pauseMs: number;
  readonly seconds: number;
}

interface Qemu {
  readonly folder: string;
  readonly child: ChildProcess;
  readonly monitor: Monitor;
}

export class BareGuest {
  private qemu!: Qemu;
  private readonly image = tinyGuest();
  private runs = 0;

  constructor(
    private readonly top: string,
    private readonly diskMib: number,
  ) {}

  /** `script` runs with the data disk on /var/vcap/store, as a guest of Billet's has it. */
  async boot(script: string): Promise<void> {
    const files = join(this.top, 'files');
    mkdirSync(files, { recursive: true });
    const mount = 'mkfs.ext4 -q /dev/vdc; mkdir -p /var/vcap/store; mount /dev/vdc /var/vcap/store';
    writeFileSync(join(files, 'user-data'), `${mount}\n${script}\necho loaded\n`);
    for (const name of ['meta-data', 'network-config']) writeFileSync(join(files, name), '');
    writeFileSync(join(this.top, 'keys.psk'), `qemu:${randomBytes(32).toString('hex')}\n`);
    execFileSync('xorriso', ['-as', 'mkisofs', '-quiet', '-V', 'cidata', '-r', '-o', 'seed', 'files'], {
      cwd: this.top,
      stdio: 'ignore',
    });
    this.qemu = await this.start();
    await eventually(() => readFileSync(join(this.qemu.folder, 'console'), 'utf8').includes('loaded'), 600_000);
  }

  async migrate(): Promise<Timing> {
    const began = performance.now();
    const [old, next] = [this.qemu, await this.start('-S', '-incoming', 'defer')];
    const [source, target] = [old.monitor, next.monitor];
    const [diskPort, memoryPort] = [String(await freePort()), await freePort()];
    for (const [one, endpoint] of [
      [source, 'client'],
      [target, 'server'],
    ] as const) {
      await one.run('object-del', { id: 'tls' }).catch(() => undefined);
      await one.run('object-add', { 'qom-type': 'tls-creds-psk', id: 'tls', endpoint, dir: this.top });
      await one.run('migrate-set-parameters', { 'tls-creds': 'tls', 'max-bandwidth': 2 ** 40, 'downtime-limit': 100 });
      const capabilities = ['events', ...(one === source ? ['pause-before-switchover', 'auto-converge'] : [])];
      await one.run('migrate-set-capabilities', {
        capabilities: capabilities.map((capability) => ({ capability, state: true })),
      });
    }
    const server = { host: '127.0.0.1', port: diskPort };
    await target.run('nbd-server-start', { addr: { type: 'inet', data: server }, 'tls-creds': 'tls' });
    for (const id of DRIVES) {
      await target.run('block-export-add', { type: 'nbd', id, 'node-name': id, writable: true });
      await source.run('blockdev-add', {
        driver: 'nbd',
        'node-name': `far-${id}`,
        export: id,
        'tls-creds': 'tls',
        server: { type: 'inet', ...server },
      });
      await source.run('blockdev-mirror', {
        'job-id': id,
        device: id,
        target: `far-${id}`,
        sync: 'top',
        'copy-mode': 'write-blocking',
        'auto-dismiss': false,
      });
    }
    await source.until(async () => (await jobsOf(source)).every(({ ready }) => ready));
    await target.run('migrate-incoming', { uri: `tcp:127.0.0.1:${memoryPort}` });
    await source.run('migrate', { uri: `tcp:127.0.0.1:${memoryPort}` });
    await source.until(async () => (await memoryOf(source)).status === 'pre-switchover');
    for (const device of DRIVES) await source.run('block-job-cancel', { device });
    await source.until(async () => (await jobsOf(source)).every(({ status }) => status === 'concluded'));
    await source.run('migrate-continue', { state: 'pre-switchover' });
    await target.until(async () => (await memoryOf(target)).status === 'completed');
    await target.run('nbd-server-stop');
    await target.run('cont');
    const seconds = (performance.now() - began) / 1000;
    await this.close();
    this.qemu = next;
    return { pauseMs: (target.eventTimes.get('RESUME') ?? NaN) - (source.eventTimes.get('STOP') ?? NaN), seconds };
  }

  /** A busy guest is paused while the other one is timed. */
  setRunning(running: boolean): Promise<unknown> {
    return this.qemu.monitor.run(running ? 'cont' : 'stop');
  }

  async close(): Promise<void> {
    this.qemu.child.kill('SIGKILL');
    await once(this.qemu.child, 'exit');
    rmSync(this.qemu.folder, { recursive: true });
  }

  private async start(...more: string[]): Promise<Qemu> {
    const folder = join(this.top, String(++this.runs));
    mkdirSync(folder);
    const create = (...args: string[]): Buffer =>
      execFileSync('qemu-img', ['create', '-q', '-f', 'qcow2', ...args], { cwd: folder });
    create('-F', 'qcow2', '-b', this.image, 'root', '200M');
    create('data', `${this.diskMib}M`);
    const drive = (name: string, node: string, device = ''): string[] => [
      '-blockdev',
      `node-name=${name},file.driver=file,${node}`,
      '-device',
      `virtio-blk-pci,drive=${name}${device}`,
    ];
    const args = [
      // The odd size of its memory is for the same fault of QEMU's as in Billet.
      ...[
        '-accel',
        'tcg',
        '-cpu',
        'Nehalem',
        '-m',
        '131080K',
        '-nodefaults',
        '-display',
        'none',
        '-serial',
        'file:console',
      ],
      ...['-qmp', `unix:${MIGRATION_SOCKET},server=on,wait=off`],
      ...drive('root', 'driver=qcow2,file.filename=root', ',bootindex=0'),
      ...drive('seed', 'driver=raw,read-only=on,file.filename=../seed', ',serial=cidata'),
      ...drive('data', 'driver=qcow2,file.filename=data'),
    ];
    const child = spawn('qemu-system-x86_64', [...args, ...more], { cwd: folder, stdio: 'ignore' });
    return { folder, child, monitor: await eventually(() => Monitor.open(folder, new AbortController().signal)) };
  }
}
