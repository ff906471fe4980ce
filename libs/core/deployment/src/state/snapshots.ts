import type { SnapshotTerms } from '@billet/contracts';

/** The snapshot from before the instance's update to revision `specRevision`, or why its successor `vm` got none. */
type BeforeUpdate =
  | { readonly outcome: 'taken'; readonly specRevision: number; readonly snapshot: string; readonly disk: string }
  | { readonly outcome: 'failed'; readonly vm: string | undefined; readonly error: string };

/** An instance's snapshots, as far as its deployment follows them. The scheduler has the list. */
export interface Snapshots {
  /** The `take-snapshot` tasks whose snapshot has yet to be requested. */
  readonly wanted: readonly { readonly task: string | null; readonly full: boolean }[];
  /** The snapshot that has been requested, and the tasks that wait for it. */
  readonly taking: {
    readonly id: string;
    readonly disk: string;
    readonly terms: SnapshotTerms;
    readonly at: number;
    readonly specRevision: number;
    readonly tasks: readonly (string | null)[];
  } | null;
  /** The last scheduled one that was taken, and the tries that have failed since. */
  readonly scheduled: { readonly disk: string; readonly at: number } | null;
  readonly failing: { readonly count: number; readonly at: number; readonly error: string } | null;
  readonly beforeUpdate: BeforeUpdate | null;
}

export const NO_SNAPSHOTS: Snapshots = { wanted: [], taking: null, scheduled: null, failing: null, beforeUpdate: null };

export const isSnapshotFor = ({ wanted, taking }: Snapshots, id: string): boolean =>
  wanted.some(({ task }) => task === id) || (taking?.tasks.includes(id) ?? false);
