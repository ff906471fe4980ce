import type { Inventory } from '@billet/contracts';

/** A disk as QEMU and its tools open it: the options of a block node. */
export type BlockNode = Readonly<Record<string, unknown>>;

/** How QEMU's tools take a block node on their command line. A path with a comma or a colon needs no escaping there. */
export const nameOf = (node: BlockNode): string => `json:${JSON.stringify(node)}`;

/** The format is always stated, and a backing file that the header may name is never followed. */
export const qcow2 = (filename: string): BlockNode => ({
  driver: 'qcow2',
  file: { driver: 'file', filename },
  backing: null,
});

export type Extent = readonly [offset: number, length: number];

/** What a snapshot of a disk would have to read. */
export interface Measure {
  readonly bytes: number;
  /** The snapshot since which the disk's changes are on record. Null if there is any doubt, so that all of it is read. */
  readonly parent: string | null;
  readonly dataBytes: number;
  /** The MiB of scratch space in which old blocks wait, while the guest writes over them. */
  readonly oldBlocksMib: number;
}

/** A disk as it was at one moment, for as long as it takes to copy that. The guest's writes go on meanwhile. */
export interface DiskReader {
  measure(parent: string | null): Promise<Measure>;
  /** The moment. With a `snapshot`, changes are recorded under that name from now on, and under no other. */
  capture(snapshot: string | null, measure: Measure): Promise<BlockNode>;
  /** What has changed between the measure's parent and the moment. */
  changes(parent: string): Promise<Extent[]>;
  /** Throws unless all that has been read was of the moment. */
  verify(): Promise<void>;
  /** Why reading has failed, if the reader knows better than the program that read. */
  fault(): Promise<string | null>;
  close(): Promise<void>;
}

/** Where persistent disks are kept. A new disk is a draft until it is whole, so that no VM ever starts on half of one. */
export interface DiskStore {
  /** Sizes are in MiB. A disk that cannot be read has 0, so that nobody takes it for gone. */
  list(): Promise<Inventory['disks']>;
  has(id: string): Promise<boolean>;
  nodeOf(id: string): BlockNode;
  /** Makes an empty draft, in place of any earlier one. */
  createDraft(id: string, size: number): Promise<BlockNode>;
  commitDraft(id: string): Promise<void>;
  discardDraft(id: string): Promise<void>;
  /** Makes a disk that no VM has open ready for one, and at least this many MiB large. */
  fit(id: string, size: number, abandon?: AbortSignal): Promise<void>;
  /** Deletes the disk and its draft. Returns whether the disk was there. */
  remove(id: string): Promise<boolean>;
  /** `folder` is scratch space, and the working directory of the programs that read. */
  openReader(id: string, folder: string, signal: AbortSignal): Promise<DiskReader>;
}
