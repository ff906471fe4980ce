import { CephCluster } from '@billet/ceph';
import { type CephSettings, entry, type Finding, messageOf } from '@billet/contracts';
import type { DiskUsers } from '../disks/persistent-disks';
import { run } from '../host/programs';
import { RbdDisks } from './rbd-disks';

/** How often the host looks at which of its addresses lead to Ceph. */
const ADDRESSES_MS = 30_000;

/** One host's way to the storage pools. */
export class Pools {
  /** They are only ever added to, since a QEMU keeps the address that it began with. */
  addresses: string[] = [];
  private readonly cluster: CephCluster | null;
  private readonly probes = new Map<string, Promise<string | null>>();
  private lookedAt = 0;
  private fault: string | null = null;

  constructor(
    settings: CephSettings | undefined,
    private readonly users: Pick<DiskUsers, 'holderOf'>,
  ) {
    this.cluster = settings ? new CephCluster(settings) : null;
  }

  disksIn(pool: string): RbdDisks {
    return new RbdDisks(this.requireCluster().tools, pool, this.users);
  }

  /** Returns whether there are new addresses. */
  async followAddresses(): Promise<boolean> {
    if (!this.cluster || Date.now() < this.lookedAt + ADDRESSES_MS) return false;
    this.lookedAt = Date.now();
    try {
      const added = (await this.cluster.ownAddresses()).filter((one) => !this.addresses.includes(one));
      this.addresses = [...this.addresses, ...added];
      this.fault = null;
      return added.length > 0;
    } catch (error) {
      this.fault = messageOf(error);
      return false;
    }
  }

  /** Why the pool does not answer, if it does not. Those who ask at the same time share one probe. */
  faultOf(pool: string): Promise<string | null> {
    const probe = async (): Promise<void> => this.requireCluster().probe(pool);
    return entry(this.probes, pool, () =>
      probe()
        .then(() => null, messageOf)
        .finally(() => this.probes.delete(pool)),
    );
  }

  async examine(): Promise<Finding[]> {
    if (!this.cluster) return [];
    const hasDriver = /\brbd\b/.test((await run('qemu-img', ['--help'])).replace(/^[^]*Supported formats:/, ''));
    const fault =
      this.fault ??
      (hasDriver
        ? await this.cluster.greet().then(
            () => null,
            (error: unknown) => `cannot reach Ceph: ${messageOf(error)}`,
          )
        : 'QEMU has no driver for Ceph. On Debian, run: sudo apt-get install qemu-block-extra');
    return [
      fault === null
        ? { check: 'pools', level: 'ok', text: `reaches Ceph from ${this.addresses.join(', ')}` }
        : { check: 'pools', level: 'fail', text: fault },
    ];
  }

  private requireCluster(): CephCluster {
    if (!this.cluster) throw new Error("its agent's file has no ceph section");
    return this.cluster;
  }
}
