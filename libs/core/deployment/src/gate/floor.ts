import { type Amount, amountText, type GroupSpec } from '@billet/contracts';

export interface Floor {
  readonly floor: number;
  /** The setting that gives this floor, as a manifest spells it. */
  readonly setting: string;
}

export const roundedUp = ({ value, percent }: Amount, of: number): number =>
  percent ? Math.ceil((value * of) / 100) : value;

/** Resolves an amount such as `max_in_flight: 25%`. A percentage is rounded down, but to no less than one. */
export const share = ({ value, percent }: Amount, of: number): number =>
  percent && value > 0 ? Math.max(1, Math.floor((value * of) / 100)) : value;

/** The fewest healthy instances that the group may be taken down to on purpose. */
export function floorOf({ budget, update }: GroupSpec, wanted: number, updating: boolean): Floor {
  let floor = wanted - share(update.maxInFlight, wanted);
  let setting = `max_in_flight: ${amountText(update.maxInFlight)}`;
  if (budget) {
    const amount = roundedUp(budget.amount, wanted);
    floor = budget.kind === 'min_available' ? amount : wanted - amount;
    setting = `${budget.kind}: ${amountText(budget.amount)}`;
  }
  if (updating && update.minInService && roundedUp(update.minInService, wanted) > floor) {
    floor = roundedUp(update.minInService, wanted);
    setting = `min_in_service: ${amountText(update.minInService)}`;
  }
  return { floor: Math.max(0, Math.min(floor, wanted)), setting };
}
