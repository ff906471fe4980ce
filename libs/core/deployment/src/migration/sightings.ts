import { type CopyProgress, type Fate, type Forward, type Ticket } from '@billet/contracts';
import type { Migration } from '../state/migration';

/** What is known of one of a migration's hosts. `done`: it has nothing more to do in the migration's current step. */
type HostStatus = 'working' | 'done' | 'silent' | Fate;

export interface Sighting {
  source: HostStatus;
  target: HostStatus;
  ticket?: Ticket;
  relay?: Forward;
  progress?: CopyProgress;
}

/** The latest news of each migration. It is not stored, since hosts repeat it, and a ticket is a secret. */
export class Sightings {
  private readonly all = new WeakMap<Migration, Sighting>();

  of(migration: Migration): Sighting {
    const sighting = this.all.get(migration) ?? { source: 'working', target: 'working' };
    this.all.set(migration, sighting);
    return sighting;
  }

  note(migration: Migration, host: string, status: HostStatus): void {
    this.of(migration)[host === migration.from ? 'source' : 'target'] = status;
  }

  statusOf(migration: Migration, host: string): HostStatus {
    return this.of(migration)[host === migration.from ? 'source' : 'target'];
  }

  /** Forgets which hosts were done, since the migration has a new step for them. */
  nextStep(migration: Migration): void {
    const sighting = this.of(migration);
    for (const side of ['source', 'target'] as const) if (sighting[side] === 'done') sighting[side] = 'working';
  }
}

export const answers = (status: HostStatus): boolean => status === 'working' || status === 'done';

export const isFate = (status: HostStatus): status is Fate => !answers(status) && status !== 'silent';
