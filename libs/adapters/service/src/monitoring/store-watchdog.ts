import { setTimeout } from 'node:timers/promises';
import { type Bus, LEASE_MS } from '@billet/bus';
import type { EventStore } from '@billet/event-store';
import type { Replicas } from '../streams/replicas';

const LOOKS = 8;

interface Surroundings {
  readonly store: Pick<EventStore, 'reachable'>;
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
 * Resolves to true once this replica has lacked the store for a whole lease while another replica can reach it. It
 * should then exit, since it would keep its lease and so work that it cannot do. A store that is down for all replicas
 * does not count.
 */
export async function losesStore(around: Surroundings, everyMs = LEASE_MS / LOOKS): Promise<boolean> {
  for (let looks = 0; looks < LOOKS;) {
    await setTimeout(everyMs, null, { ref: false });
    if (around.isOver()) return false;
    looks = !around.store.reachable && (await anySeesTheStore(around)) ? looks + 1 : 0;
  }
  return true;
}
