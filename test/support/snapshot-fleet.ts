import { type ChildProcess, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { SnapshotView } from '@billet/contracts';
import { BRIDGED_CLOUD } from './bridged-fleet';
import { LedgerFleet, ledgerManifest, LEDGER } from './ledger';
import { within } from './namespaces';
import { serving } from './tiny-guest';
import { eventually } from './wait';

const MINIO = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'billet/minio/bin/minio');
const S3_KEYS = { AWS_ACCESS_KEY_ID: 'billet-test', AWS_SECRET_ACCESS_KEY: 'secret-of-the-test-bucket' };
export const S3 = { url: 's3://backups/fleet+one', endpoint: 'http://10.6.0.1:9000' };
export const STORE = '/var/vcap/store';

/** Notes each action in /tmp/hooked. A freeze takes for as long as /tmp/hold is there. */
const HOOK = [
  `cat >/www/cgi-bin/hook <<'END'`,
  '#!/bin/sh',
  `action=$(head -c $CONTENT_LENGTH | cut -d'"' -f4); echo $action >>/tmp/hooked`,
  'while [ $action = freeze -a -e /tmp/hold ]; do usleep 100000; done',
  `sync; printf 'Content-Type: text/plain\\r\\n\\r\\n'`,
  'END',
  'chmod +x /www/cgi-bin/hook',
].join('\n');

export const hookedManifest = (more: object = {}) =>
  ledgerManifest({
    persistent_disk: 32,
    disruption_budget: undefined,
    user_data: serving(`${LEDGER}\n${HOOK}`),
    snapshot_hook: { http: { port: 8080, path: '/cgi-bin/hook' }, timeout: '60s' },
    ...more,
  });

/** The ledger's fleet, with a backup key, and an S3 server on its management network. */
export class SnapshotFleet extends LedgerFleet {
  readonly s3Folder: string;
  private s3!: ChildProcess;
  private readonly gate = join(this.folder, 'gate');

  constructor(s3Folder?: string) {
    super();
    this.s3Folder = s3Folder ?? join(this.folder, 's3');
    mkdirSync(join(this.s3Folder, 'backups'), { recursive: true });
    mkdirSync(join(this.folder, 'bin'));
    // A stand-in that holds a copy back at the gate, after the snapshot's moment, and then runs the real program.
    for (const program of ['qemu-img', 'qemu-io']) {
      const wait = `case "$*" in convert*|*--copy-on-read*) while [ -e ${this.gate} ]; do touch ${this.gate}.reached; sleep 0.05; done; esac`;
      writeFileSync(join(this.folder, 'bin', program), `#!/bin/sh\n${wait}\nexec /usr/bin/${program} "$@"\n`, {
        mode: 0o755,
      });
    }
    this.env.PATH = `${join(this.folder, 'bin')}:${this.env.PATH}`;
    this.env.BILLET_BACKUP_KEY = join(this.folder, this.write(`${'k'.repeat(20)}${'7'.repeat(44)}\n`, 'backup.key'));
  }

  /** Only the scheduler gets the keys of the bucket. */
  override serve(name: string, prefix: string[], ...args: string[]) {
    const keys = name === 'scheduler' ? ['env', ...Object.entries(S3_KEYS).map((pair) => pair.join('='))] : [];
    return super.serve(name, [...prefix, ...keys], ...args);
  }

  async startS3() {
    const keys = [
      `MINIO_ROOT_USER=${S3_KEYS.AWS_ACCESS_KEY_ID}`,
      `MINIO_ROOT_PASSWORD=${S3_KEYS.AWS_SECRET_ACCESS_KEY}`,
    ];
    const settings = [...keys, 'MINIO_BROWSER=off', 'MINIO_UPDATE=off', 'CI=true', `HOME=${this.folder}`];
    this.s3 = this.atFront('env', ...settings, MINIO, 'server', '--quiet', '--address', '10.6.0.1:9000', this.s3Folder);
    await eventually(() =>
      within(this.centre.front, 'sh', '-c', `curl -fs --noproxy '*' ${S3.endpoint}/minio/health/cluster && echo up`),
    );
  }

  async killS3() {
    this.s3.kill('SIGKILL');
    await once(this.s3, 'close');
  }

  /** What the S3 server holds: objects, and uploads that have not ended. */
  inS3() {
    const named = (folder: string) =>
      existsSync(folder)
        ? readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('/xl.meta'))
        : [];
    return [...named(join(this.s3Folder, 'backups')), ...named(join(this.s3Folder, '.minio.sys/multipart'))]
      .map((name) => name.split('/').at(-2))
      .sort();
  }

  backUpTo(store: object) {
    return this.ok(
      'update-cloud-config',
      this.write({ ...BRIDGED_CLOUD, migration: { live: true }, backup_store: store }),
    );
  }

  inDb(script: string) {
    return this.inGuest(this.ip, script);
  }

  /** The checksum of every block of the guest's disk, which is left read-only so that it stays so. */
  settleDisk() {
    const device = `$(grep ${STORE} /proc/mounts | cut -d' ' -f1)`;
    return this.inDb(`mount -o remount,ro ${STORE}; echo 3 >/proc/sys/vm/drop_caches; md5sum <${device}`).slice(0, 32);
  }

  writeDisk(name: string, kib: number) {
    this.inDb(`mount -o remount,rw ${STORE}; dd if=/dev/urandom of=${STORE}/${name} bs=1k count=${kib}; sync`);
  }

  /** The same checksum, of a qcow2 file. */
  sumOfImage(name: string) {
    const script = '/usr/bin/qemu-img convert -f qcow2 -O raw "$0" "$0.raw" && md5sum <"$0.raw" && rm "$0" "$0.raw"';
    return execFileSync('sh', ['-c', script, join(this.folder, name)], { encoding: 'utf8' }).slice(0, 32);
  }

  async sumOfExport(source: string) {
    await this.ok('export-disk', source, 'export.qcow2');
    return this.sumOfImage('export.qcow2');
  }

  snapshots() {
    return this.json<SnapshotView[]>('snapshots');
  }

  async snapshot(...args: string[]) {
    await this.ok('take-snapshot', ...(args.length > 0 ? args : ['db/0']));
    return (await this.snapshots()).at(-1)!;
  }

  /** Begins a snapshot, and does `meanwhile` between its moment and its copy. Returns the task's outcome. */
  async inMidSnapshot(meanwhile: () => unknown, ...flags: string[]) {
    writeFileSync(this.gate, '');
    const task = this.task('take-snapshot', 'db/0', ...flags);
    try {
      await eventually(() => existsSync(`${this.gate}.reached`));
      await meanwhile();
    } finally {
      rmSync(this.gate);
    }
    return task.finally(() => rmSync(`${this.gate}.reached`));
  }

  /** What disk jobs have left on the hosts. */
  leftOfJobs() {
    return Object.keys(this.hosts).flatMap((host) => [
      ...this.filesOn(host, 'scratch'),
      ...this.filesOn(host, 'disks').filter((path) => path.endsWith('.part')),
      ...this.filesOn(host, 'vms').filter((folder) => existsSync(join(folder, 'capture'))),
    ]);
  }
}
