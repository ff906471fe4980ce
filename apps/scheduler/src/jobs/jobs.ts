import type { Consolidation, Reply, StreamName } from '@billet/contracts';
import { type ReplayStore, StreamReader } from '@billet/event-store';
import {
  FLEET_MODEL,
  fleetConfirmation,
  hostViews,
  type Mobility,
  planConsolidation,
  planRebalancing,
} from '@billet/fleet';
import { describeObstacle } from '@billet/narration';
import { historyJobs, RecentStates, type ReplayJobs } from '@billet/workers';
import { findChoices, type Placed } from './choices';
import { hashesNamedIn } from './references';
import { sumImage, type SummedImage } from './image-sum';

export interface SchedulerJobs extends ReplayJobs {
  hostsAt(time: number): Promise<Reply<'hosts'>>;
  choices(placed: Placed): Promise<Reply<'choices'>>;
  consolidation(input: { mobility: Mobility; spare: number }): Promise<Reply<'consolidation'>>;
  rebalancing(mobility: Mobility): Promise<Reply<'rebalancing'>>;
  sumImage(sha256: string): Promise<SummedImage>;
  /** Those of the hashes that no revision of these streams names. */
  unnamed(input: { hashes: string[]; streams: StreamName[] }): Promise<string[]>;
}

/** Says of each VM that has live migration on, and is to be replaced all the same, why that is. */
function withReasons(moves: Consolidation['moves'], { migratable }: Mobility): Consolidation['moves'] {
  const known = new Map(migratable.map((one) => [one.vm, one]));
  return moves.map((move) => {
    const vm = known.get(move.vm);
    if (!vm || move.copy !== undefined) return move;
    return {
      ...move,
      cannot_migrate: vm.obstacle ? describeObstacle(vm.obstacle) : `${move.from} takes no part in live migrations`,
    };
  });
}

export function schedulerJobs(store: ReplayStore): SchedulerJobs {
  const stream = new StreamReader(store, FLEET_MODEL);
  const recent = new RecentStates(store);
  return {
    ...historyJobs(store),
    checkpoint: async () => void (await stream.loadAt(Infinity)),
    hostsAt: async (time) => hostViews(await stream.loadAt(time)),
    choices: (placed) => findChoices(stream, placed),
    sumImage: (sha256) => sumImage(store, sha256),

    async consolidation({ mobility, spare }) {
      const fleet = await recent.current(FLEET_MODEL);
      const plan = planConsolidation(fleet, mobility, spare);
      const moves = withReasons(plan.moves, mobility);
      return { ...plan, moves, confirmation: fleetConfirmation(fleet, { type: 'consolidate', ...plan }) };
    },

    async rebalancing(mobility) {
      const fleet = await recent.current(FLEET_MODEL);
      const plan = planRebalancing(fleet, mobility);
      const moves = withReasons(plan.moves, mobility);
      return { ...plan, moves, confirmation: fleetConfirmation(fleet, { type: 'rebalance', moves }) };
    },

    async unnamed({ hashes, streams }) {
      const unnamed = new Set(hashes);
      for (const name of streams) for (const hash of await hashesNamedIn(store, name)) unnamed.delete(hash);
      return [...unnamed];
    },
  };
}
