import type { Instance } from '../state/state';

/** Which instances wait for another to let go of an address. */
export class AddressQueue {
  private readonly holders = new Map<Instance, Instance>();
  private readonly waiters = new WeakMap<Instance, Set<Instance>>();

  wait(instance: Instance, holder: Instance): void {
    this.holders.set(instance, holder);
    this.waiters.set(holder, (this.waiters.get(holder) ?? new Set<Instance>()).add(instance));
  }

  isWaiting(instance: Instance): boolean {
    return this.holders.has(instance);
  }

  leave(instance: Instance): void {
    const holder = this.holders.get(instance);
    if (holder) this.waiters.get(holder)?.delete(instance);
    this.holders.delete(instance);
  }

  behind(holder: Instance): Instance[] {
    return [...(this.waiters.get(holder) ?? [])];
  }
}
