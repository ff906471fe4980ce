import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** A real Ceph cluster of one monitor and one OSD, which keeps its data in memory. It runs on loopback, or in a network namespace of the test's own. */
export class TestCeph {
  /** It names the keyrings that the manual's commands make. */
  readonly config: string;
  private readonly daemons: Record<string, ChildProcess> = {};

  constructor(
    readonly folder: string,
    private readonly at: { readonly address: string; readonly port: number; readonly namespace?: string },
  ) {
    this.config = join(folder, 'ceph.conf');
  }

  start() {
    const {
      folder,
      at: { address, port },
    } = this;
    const [fsid, osd, monitor] = [randomUUID(), randomUUID(), `[v2:${address}:${port}]`];
    for (const name of ['mon', 'osd']) mkdirSync(join(folder, name), { recursive: true });
    const settings = {
      ...{
        fsid,
        mon_host: monitor,
        public_addr: address,
        cluster_addr: address,
        keyring: `${folder}/keyring`,
        run_dir: folder,
      },
      ...{
        mon_data: `${folder}/mon`,
        osd_data: `${folder}/osd`,
        log_file: '/dev/null',
        mon_cluster_log_file: '/dev/null',
      },
      ...{
        admin_socket: '',
        pid_file: '',
        mon_data_avail_crit: 0,
        osd_objectstore: 'memstore',
        memstore_device_bytes: 2 ** 32,
      },
      ...{
        osd_pool_default_size: 1,
        osd_pool_default_pg_num: 8,
        osd_pool_default_pg_autoscale_mode: 'off',
        osd_crush_chooseleaf_type: 0,
      },
    };
    const users = ['billet', 'billet-scheduler'].map(
      (user) => `[client.${user}]\nkeyring = ${folder}/ceph.client.${user}.keyring`,
    );
    writeFileSync(
      this.config,
      ['[global]', ...Object.entries(settings).map((pair) => pair.join(' = ')), ...users, ''].join('\n'),
    );
    this.sh(`
      ceph-authtool -C keyring -g -n mon. --cap mon 'allow *'
      ceph-authtool keyring -g -n client.admin --cap mon 'allow *' --cap osd 'allow *'
      ceph-authtool keyring -g -n osd.0 --cap mon 'allow profile osd' --cap osd 'allow *'
      monmaptool --create --addv a '${monitor}' --fsid ${fsid} monmap
      ceph-mon --mkfs -i a --monmap monmap --keyring keyring`);
    this.run('mon', 'a');
    this.sh(`ceph osd create ${osd}; ceph-osd -i 0 --mkfs --osd-uuid ${osd} --no-mon-config`);
    this.run('osd', '0');
    this.sh(/## Setting up[^]*?```sh\n([^]*?)```/.exec(readFileSync('docs/storage-pools.md', 'utf8'))![1]!);
  }

  /** Runs a script as Ceph's administrator. */
  sh(script: string) {
    return execFileSync('env', [...this.prefix, 'sh', '-ec', script], {
      ...this.place,
      encoding: 'utf8',
      stdio: 'pipe',
    });
  }

  images() {
    return this.sh('rbd ls billet').split('\n').filter(Boolean);
  }

  blocklist() {
    return JSON.parse(this.sh('ceph osd dump -f json')).blocklist as Record<string, string>;
  }

  keyOf(user: string) {
    return this.sh(`ceph auth get-key client.${user}`);
  }

  /** Keeps the OSD from answering for the time of the work. */
  async stalled<T>(work: () => Promise<T>) {
    this.daemons.osd!.kill('SIGSTOP');
    return work().finally(() => this.daemons.osd!.kill('SIGCONT'));
  }

  close() {
    for (const daemon of Object.values(this.daemons)) daemon.kill('SIGKILL');
  }

  private get prefix() {
    return this.at.namespace === undefined ? [] : ['ip', 'netns', 'exec', this.at.namespace];
  }

  private get place() {
    return { cwd: this.folder, env: { PATH: `${process.env.PATH}:/usr/sbin`, CEPH_CONF: this.config } };
  }

  private run(kind: 'mon' | 'osd', id: string) {
    this.daemons[kind] = spawn('env', [...this.prefix, `ceph-${kind}`, '-f', '-i', id], {
      ...this.place,
      stdio: 'ignore',
    });
  }
}
