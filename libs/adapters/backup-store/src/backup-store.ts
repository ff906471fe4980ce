import {
  type BackupStoreSettings,
  canonical,
  type Location,
  type Reply,
  type Snapshot,
  snapshotSchema,
} from '@billet/contracts';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { BackupKey } from './backup-key';
import { FolderStore } from './folder-store';
import type { ObjectStore } from './object-store';
import { S3Store } from './s3-store';

/*
 * A backup store has a folder for each disk, with two files for each snapshot:
 *
 *   disk-3f2a/snapshot-91c0.qcow2   its blocks, encrypted, on top of its parent's file
 *   disk-3f2a/snapshot-91c0.json    its record: whose it is, and the checksum of each file that it is made of
 *
 * A snapshot exists for as long as its record does. Its file stays for as long as any record names it.
 */

const fileOf = (disk: string, snapshot: string): string => `${disk}/${snapshot}.qcow2`;
const recordOf = (disk: string, snapshot: string): string => `${disk}/${snapshot}.json`;
const RECORD = /^[^/]+\/(snapshot-[\w.-]+)\.json$/;
const READS_AT_ONCE = 8;

/** The signature is of the snapshot as it was written, so that a later version's fields do not break it. */
const recordSchema = z.object({ format: z.literal(1), snapshot: z.unknown(), signature: z.string() });

function parseRecord(text: string): z.infer<typeof recordSchema> | undefined {
  try {
    return recordSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

const isWhole = ({ disk, chain }: Snapshot, sizes: ReadonlyMap<string, number>): boolean =>
  chain.every(({ id, bytes }) => sizes.get(fileOf(disk, id)) === bytes);

export interface Stock {
  readonly found: Snapshot[];
  readonly missing: string[];
  /** Records that are damaged, or signed with another key, and records that lack one of their files. */
  readonly foreign: number;
  readonly incomplete: number;
}

export class BackupStore {
  private readonly objects: ObjectStore;
  readonly url: string;

  constructor(
    settings: BackupStoreSettings,
    private readonly key: BackupKey,
    env = process.env,
  ) {
    this.url = settings.url;
    this.objects = this.url.startsWith('s3://') ? new S3Store(settings, env) : new FolderStore(this.url);
  }

  passphraseOf(disk: string): string {
    return this.key.passphraseOf(disk);
  }

  /** Whether all of the snapshot's files are there. With no snapshot, it only finds out whether the store answers. */
  async has(disk: string, snapshot?: Snapshot): Promise<boolean> {
    const sizes = await this.objects.list(disk);
    return snapshot !== undefined && isWhole(snapshot, sizes);
  }

  beginUpload(disk: string, snapshot: string): Promise<Reply<'beginUpload'>> {
    return this.objects.beginUpload(fileOf(disk, snapshot));
  }

  partUrl(disk: string, snapshot: string, upload: string, number: number): Promise<string> {
    return this.objects.partUrl(fileOf(disk, snapshot), upload, number);
  }

  endUpload(disk: string, snapshot: string, upload: string | null, etags: readonly string[]): Promise<void> {
    return this.objects.endUpload(fileOf(disk, snapshot), upload, etags);
  }

  locate(disk: string, snapshot: string): Promise<Location> {
    return this.objects.locate(fileOf(disk, snapshot));
  }

  /** Writes the record of a snapshot whose file has been uploaded, from which moment it exists. */
  async add(snapshot: Snapshot): Promise<void> {
    const { id, disk } = snapshot;
    if (!(await this.has(disk, snapshot))) throw new Error('a file of the snapshot is missing from it');
    const record = { format: 1, snapshot, signature: this.key.sign(canonical(snapshot)) };
    await this.objects.write(recordOf(disk, id), `${JSON.stringify(record, null, 2)}\n`);
  }

  /**
   * Removes a snapshot's record, and those of `files` that no other record names. The records are read from the store,
   * which knows better than a fleet that was restored, or that shares the store with another.
   */
  async erase(disk: string, snapshot: string, files: readonly string[]): Promise<void> {
    await this.objects.remove(recordOf(disk, snapshot));
    const names = [...(await this.objects.list(disk)).keys()].filter((name) => RECORD.test(name));
    const records = await pLimit(READS_AT_ONCE).map(names, (name) => this.objects.read(name));
    // A record is searched as text, so that even one which is damaged keeps what it still names.
    for (const id of files)
      if (!records.some((text) => text.includes(JSON.stringify(id)))) await this.objects.remove(fileOf(disk, id));
  }

  /** Compares the store with the snapshots that are listed. */
  async takeStock(listed: ReadonlyMap<string, Snapshot>): Promise<Stock> {
    const sizes = await this.objects.list('');
    const unlisted = [...sizes.keys()].filter((name) => RECORD.test(name) && !listed.has(RECORD.exec(name)?.[1] ?? ''));
    const read = await pLimit(READS_AT_ONCE).map(unlisted, (name) => this.snapshotIn(name));
    const ours = read.filter((one) => one !== undefined);
    const found = ours.filter((one) => isWhole(one, sizes));
    const isThere = (one: Snapshot): boolean => sizes.has(recordOf(one.disk, one.id)) && isWhole(one, sizes);
    return {
      found,
      missing: [...listed.values()].filter((one) => !isThere(one)).map(({ id }) => id),
      foreign: read.length - ours.length,
      incomplete: ours.length - found.length,
    };
  }

  private async snapshotIn(name: string): Promise<Snapshot | undefined> {
    const record = parseRecord(await this.objects.read(name));
    if (!record || record.signature !== this.key.sign(canonical(record.snapshot ?? null))) return undefined;
    const snapshot = snapshotSchema.safeParse(record.snapshot).data;
    return snapshot && recordOf(snapshot.disk, snapshot.id) === name ? snapshot : undefined;
  }
}
