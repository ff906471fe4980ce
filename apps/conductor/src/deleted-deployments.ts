import type { Deployment } from '@billet/deployment';
import { DELETED_PREFIX, type EventStore } from '@billet/event-store';

/** A deleted deployment, as of its stream's `version`. All of its events lie between the two times. */
export interface Deleted {
  readonly name: string;
  readonly version: number;
  readonly from: number;
  readonly until: number;
}

/** An agent that was cut off during the deletion still has the deployment's DNS records, until it hears otherwise. */
const NAMES_REPEATED_MS = 24 * 3_600_000;

/** Whether a deployment is deleted, and has nothing left to do or to say. */
export function isFinished(state: Deployment, now: number): boolean {
  const { exists, version, openTasks, instances, vms, migrations, drains, bridged, at } = state;
  const work = openTasks.size + instances.size + vms.size + migrations.size + drains.size;
  return !exists && version > 0 && work === 0 && (!bridged || now - at > NAMES_REPEATED_MS);
}

/**
 * The deployments that no conductor has to load, and no list has to ask. Each has a mark in the store, which is a cache
 * like a checkpoint, and holds only until its stream grows.
 */
export class DeletedDeployments {
  private marks = new Map<string, Deleted>();

  constructor(private readonly store: EventStore) {}

  /** The deployment's mark, if its stream still ends there. */
  markOf(name: string, head: number): Deleted | undefined {
    const mark = this.marks.get(name);
    return mark?.version === head ? mark : undefined;
  }

  has(name: string): boolean {
    return this.marks.has(name);
  }

  /** Reads the marks that other replicas have made. */
  async reload(): Promise<void> {
    const marks = (await this.store.keys(DELETED_PREFIX)).map((key): Deleted => {
      const [name = '', version, from, until] = key.slice(DELETED_PREFIX.length).split('@');
      return { name, version: Number(version), from: Number(from), until: Number(until) };
    });
    this.marks = new Map(marks.sort((a, b) => a.until - b.until).map((mark) => [mark.name, mark]));
  }

  async mark({ name, version, at: until, tasks, forgottenTasks }: Deployment): Promise<void> {
    const before = this.marks.get(name);
    if (before?.version === version) return;
    const [first] = forgottenTasks === 0 ? tasks.values() : [];
    const mark = { name, version, from: first?.startedAt ?? 0, until };
    await this.store.putChunk(keyOf(mark), 0, new Uint8Array(1));
    this.marks.set(name, mark);
    if (before) await this.store.deleteChunks(keyOf(before));
  }

  /** Removes the mark of a deployment whose stream has changed. */
  async unmark(name: string): Promise<void> {
    const mark = this.marks.get(name);
    if (mark && this.marks.delete(name)) await this.store.deleteChunks(keyOf(mark));
  }
}

const keyOf = ({ name, version, from, until }: Deleted): string =>
  DELETED_PREFIX + [name, version, from, until].join('@');
