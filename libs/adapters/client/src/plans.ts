import type { Bus } from '@billet/bus';
import type { CommandDraft, FleetPlan, Plan, Query } from '@billet/contracts';

/** The timeout of a plan. It is long because a rehearsal makes every decision that the command would. */
export const PLAN_MS = 600_000;

type ChangeType = Query<'changePlan'>['command']['type'];
type RemovalType = Query<'fleetPlan'>['command']['type'];
type PlannedType = 'deploy' | ChangeType | RemovalType;

export type WithOptionalId<Draft> = Draft extends unknown ? Omit<Draft, 'id'> & { id?: string } : never;

/** A command that can stop a VM or let go of a disk. */
export type PlannedOrder = WithOptionalId<Extract<CommandDraft, { type: PlannedType }>>;
export type PlanOf<Order extends PlannedOrder> = Order extends { type: RemovalType } ? FleetPlan : Plan;

function ask(bus: Bus, order: PlannedOrder, signal?: AbortSignal): Promise<Plan | FleetPlan> {
  if (order.type === 'deploy') {
    const { manifest, force, reattach, team } = order;
    return bus.ask('plan', { manifest, force, reattach, team }, PLAN_MS, signal);
  }
  const command = { ...order, id: 'plan', confirmation: undefined };
  return 'deployment' in command
    ? bus.ask('changePlan', { command }, PLAN_MS, signal)
    : bus.ask('fleetPlan', { command }, PLAN_MS, signal);
}

/** What the command would do now. Once `signal` fires, the conductor gives the rehearsal up. */
export const planOf = <Order extends PlannedOrder>(
  bus: Bus,
  order: Order,
  signal?: AbortSignal,
): Promise<PlanOf<Order>> => ask(bus, order, signal) as Promise<PlanOf<Order>>;
