import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import type { InstanceView } from '@billet/contracts';
import { BRIDGED_CLOUD, BridgedFleet } from './bridged-fleet';
import { manifestOf } from './fixtures';
import { SHELL, serving, tinyGroup, tinyGuest } from './tiny-guest';
import { eventually } from './wait';

export const LEDGER_IP = '10.7.0.200';
export const LEDGER_FILE = '/var/vcap/store/ledger';

/** Acknowledges each line that it gets on port 9000 once that is on the disk, and hangs up if it cannot be stored. */
export const LEDGER = [
  `printf '#!/bin/sh\\nwhile read -r n; do echo $n >>${LEDGER_FILE} && sync ${LEDGER_FILE} || exit; echo $n; done\\n' >/bin/ledger`,
  'chmod +x /bin/ledger',
  'nc -ll -p 9000 -e /bin/ledger &',
  SHELL,
].join('\n');

/** A lone database: one instance with a disk and a static IP, which may never be down. */
export const ledgerManifest = (more: object = {}) =>
  manifestOf([
    tinyGroup({
      name: 'db',
      persistent_disk: 64,
      networks: [{ name: 'default', static_ips: [LEDGER_IP] }],
      disruption_budget: { min_available: 1 },
      user_data: serving(LEDGER),
      health_check: { http: { port: 8080 }, interval: '1s', timeout: '60s' },
      ...more,
    }),
  ]);

/** A client of the ledger, on the fleet's front machine. */
export class LedgerWriter {
  private readonly child;
  private readonly lines;

  constructor(fleet: BridgedFleet, ip = LEDGER_IP) {
    this.child = fleet.atFront(process.execPath, resolve('test/support/ledger-writer.mjs'), ip);
    this.lines = createInterface({ input: this.child.stdout });
  }

  async counts(): Promise<{ acknowledged: number; broken: boolean }> {
    this.child.stdin.write('\n');
    return JSON.parse((await once(this.lines, 'line'))[0]);
  }

  /** Waits for some more writes to be acknowledged, or for the connection to break. */
  async goesOn() {
    const { acknowledged } = await this.counts();
    await eventually(async () => this.counts().then((now) => now.broken || now.acknowledged > acknowledged + 2));
    return this.counts();
  }

  close() {
    this.child.stdin.end();
  }
}

/** The acknowledged writes that are not in the ledger's text. */
export function lostFrom(text: string, acknowledged: number) {
  const written = new Set(text.split(/\s+/).map(Number));
  return Array.from({ length: acknowledged }, (_, i) => i + 1).filter((n) => !written.has(n));
}

/** Hosts h1 and h2 in one zone, with live migration on, and the ledger on one of them. */
export class LedgerFleet extends BridgedFleet {
  /** The ledger's address. */
  ip = LEDGER_IP;

  async serveLedger(manifest = ledgerManifest(), config: object = { ...BRIDGED_CLOUD, migration: { live: true } }) {
    await this.serveControlPlane();
    await Promise.all([
      this.serveAgent('h1', 'z1'),
      this.serveAgent('h2', 'z1'),
      this.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1'),
      this.ok('update-cloud-config', this.write(config)),
    ]);
    await this.ok('-n', 'deploy', this.write(manifest));
  }

  async db() {
    const [one] = await this.json<InstanceView[]>('instances');
    return { ...one!, host: one!.host!, vm: one!.vm!, other: one!.host === 'h1' ? 'h2' : 'h1' };
  }

  bootId() {
    return this.inGuest(this.ip, 'cat /proc/sys/kernel/random/boot_id');
  }

  /** The guest's cache is dropped first, so that the ledger is read from the disk. */
  lost(acknowledged: number) {
    return lostFrom(this.inGuest(this.ip, `sync; echo 3 >/proc/sys/vm/drop_caches; cat ${LEDGER_FILE}`), acknowledged);
  }

  filesOn(host: string, ...kinds: string[]) {
    const folders = kinds.map((kind) => join(this.folder, host, kind)).filter(existsSync);
    return folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
  }

  /** All that a host has of VMs, disks and migrations. */
  leftOn(host: string) {
    return [...this.filesOn(host, 'vms', 'disks', 'migrations'), ...this.wiringOf(host)];
  }
}
