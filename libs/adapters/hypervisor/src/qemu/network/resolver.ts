import { chmod, mkdir, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { dnsLabel, ipNumber, ipText, isOlder, type Names, sha256 } from '@billet/contracts';
import pLimit from 'p-limit';
import writeFileAtomic from 'write-file-atomic';
import { orIfAbsent } from '../../files';
import { findProcess } from '../guests/processes';
import { run } from '../host/programs';

/** Link-local, and clear of 169.254.169.254, which cloud software takes for a metadata service. */
const FIRST_BLOCK = ipNumber('169.254.176.0');
const BLOCKS = 16;
export const BLOCK_PREFIX = 22;
const BLOCK_SIZE = 2 ** (32 - BLOCK_PREFIX);

function hostsFile({ deployment, groups }: Names): string {
  const lines = groups.flatMap(({ name, members }) => {
    const group = `${dnsLabel(name)}.${dnsLabel(deployment)}.billet`;
    return members.flatMap(({ index, ip, healthy }) => [
      `${ip} ${index}.${group}\n`,
      ...(healthy ? [`${ip} ${group}\n`] : []),
    ]);
  });
  return lines.join('');
}

/** One host's dnsmasq. It runs for as long as a bridged guest does, and like the guests it outlives the agent. */
export class Resolver {
  /** The resolver's address. It differs between agents that share a machine, as a local cluster's do. */
  readonly address: string;
  /** dnsmasq's files. They are outside the data folder, which it cannot read once it has given up root. */
  private readonly folder: string;
  private readonly names = new Map<string, Names>();
  private readonly unwritten = new Set<string>();
  private readonly inTurn = pLimit(1);

  constructor(host: string, dataFolder: string) {
    this.address = ipText(FIRST_BLOCK + (parseInt(sha256(host).slice(0, 8), 16) % BLOCKS) * BLOCK_SIZE + 1);
    this.folder = join('/run/billet', sha256(dataFolder).slice(0, 16));
  }

  /** An address for a guest's end of its link to the resolver. */
  freeAddress(taken: ReadonlySet<string>): string {
    for (let offset = 1; offset < BLOCK_SIZE - 2; offset++) {
      const ip = ipText(ipNumber(this.address) + offset);
      if (!taken.has(ip)) return ip;
    }
    throw new Error(`it has ${BLOCK_SIZE - 3} bridged VMs, which is the most that a host can have`);
  }

  take(names: Names): void {
    const known = this.names.get(names.deployment);
    if (known && !isOlder(known.stamp, names.stamp)) return;
    this.names.set(names.deployment, names);
    this.unwritten.add(names.deployment);
  }

  /**
   * Starts dnsmasq, reloads it with what has changed, or stops it. The files of a deployment that has not been heard
   * from stay.
   */
  keep(wanted: () => boolean): Promise<void> {
    return this.inTurn(async () => {
      const [hosts, pidFile] = [join(this.folder, 'hosts'), join(this.folder, 'dnsmasq.pid')];
      const marker = `--pid-file=${pidFile}`;
      const pid = await findProcess(Number(await orIfAbsent(readFile(pidFile, 'utf8'), '0')), marker);
      if (!wanted()) {
        if (pid !== null) process.kill(pid);
        for (const deployment of this.names.keys()) this.unwritten.add(deployment);
        return rm(this.folder, { recursive: true, force: true });
      }
      const changed = [...this.unwritten].flatMap((deployment) => this.names.get(deployment) ?? []);
      this.unwritten.clear();
      try {
        await mkdir(hosts, { recursive: true });
        for (const folder of [dirname(this.folder), this.folder, hosts]) await chmod(folder, 0o755);
        for (const names of changed)
          await writeFileAtomic(join(hosts, `${names.deployment}.hosts`), hostsFile(names), {
            mode: 0o644,
            fsync: false,
          });
      } catch (error) {
        for (const { deployment } of changed) this.unwritten.add(deployment);
        throw error;
      }
      if (pid !== null) return void (changed.length > 0 && process.kill(pid, 'SIGHUP'));
      // dnsmasq refuses all other names, so a guest goes on to its network's own servers, which this host may not
      // reach.
      const options = ['--conf-file=/dev/null', '--no-resolv', '--no-hosts', '--local=/billet/', '--bind-dynamic'];
      await run('dnsmasq', [...options, `--listen-address=${this.address}`, `--addn-hosts=${hosts}`, marker]);
    });
  }
}
