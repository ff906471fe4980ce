import { setTimeout } from 'node:timers/promises';
import { type Bus, LEASE_MS } from '@billet/bus';
import type { EventStore } from '@billet/event-store';
import type { Replicas } from '../streams/replicas';

const LOOKS = 8;

interface Surroundings {
  readonly store: Pick<EventStore, 'inSight'>;
  readonly replicas: Pick<Replicas, 'members'>;
  readonly bus: Pick<Bus, 'ask'>;
  readonly isOver: () => boolean;
}

function anySeesTheStore({ replicas, bus }: Surroundings): Promise<boolean> {
  const answers = replicas.members.map(async (replica) => {
    if (!(await bus.ask('replicaPing', { replica }, LEASE_MS)).sees_store) throw new Error('It does not.');
    return true;
  });
  return Promise.any(answers).catch(() => false);
}

/**
 * A replica that has the bus and not the store keeps its lease, and so work that it cannot do. True once that has lasted
 * for a lease while another could do the work. A store that is down for all of them strands none.
 */
export async function becomesStranded(around: Surroundings, everyMs = LEASE_MS / LOOKS): Promise<boolean> {
  for (let looks = 0; looks < LOOKS;) {
    await setTimeout(everyMs, null, { ref: false });
    if (around.isOver()) return false;
    looks = !around.store.inSight && (await anySeesTheStore(around)) ? looks + 1 : 0;
  }
  return true;
}
