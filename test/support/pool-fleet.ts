import { join } from 'node:path';
import { BRIDGED_CLOUD } from './bridged-fleet';
import { TestCeph } from './ceph';
import { within } from './namespaces';
import { hookedManifest, SnapshotFleet } from './snapshot-fleet';

export const pooledManifest = (more: object = {}) =>
  hookedManifest({
    persistent_disk: undefined,
    persistent_disk_type: 'pooled',
    networks: [{ name: 'default' }],
    ...more,
  });

/** The snapshots' fleet, with Ceph on its management network. */
export class PoolFleet extends SnapshotFleet {
  readonly ceph = new TestCeph(join(this.folder, 'ceph'), {
    address: '10.6.0.1',
    port: 3300,
    namespace: this.centre.front,
  });

  cloud(more: object = {}) {
    return {
      ...BRIDGED_CLOUD,
      migration: { live: true },
      backup_store: { url: join(this.folder, 'backups') },
      storage_pools: [{ name: 'ceph', type: 'rbd', pool: 'billet', azs: ['z1'] }],
      disk_types: [32, 48, 1024].map((size) => ({
        name: size === 32 ? 'pooled' : `pooled-${size}`,
        disk_size: size,
        storage_pool: 'ceph',
      })),
      ...more,
    };
  }

  async servePooled(manifest = pooledManifest()) {
    this.ceph.start();
    this.ceph.sh('ceph osd pool set-quota billet max_bytes 512M');
    this.env.BILLET_CEPH_CONFIG = this.ceph.config;
    await this.serveLedger(manifest, this.cloud());
  }

  /** Also notes the guest's address, which a failover changes. */
  override async db() {
    const db = await super.db();
    this.ip = db.ips[0] ?? this.ip;
    return db;
  }

  /** Cuts the host off from the bus, and from nothing else. Returns what undoes that. */
  cutFromBus(host: string) {
    const nft = (script: string) => within(this.hosts[host]!, 'nft', script);
    nft('table ip cut { chain out { type filter hook output priority 0; tcp dport 4222 reject with tcp reset; }; }');
    return () => nft('delete table ip cut');
  }
}
