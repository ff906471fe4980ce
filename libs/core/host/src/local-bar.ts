import { type Body, isOlder, type Stamp } from '@billet/contracts';
import type { Job } from './vm';

/**
 * A host's side of its bar from the storage pools. A guest that was cut off from its disk has lost writes, so its QEMU is
 * ended. No pooled VM starts until the scheduler has lifted the bar.
 */
export class LocalBar {
  private stamp: Stamp = { epoch: 0, version: 0 };
  private bar: { readonly since: number; phase: 'open' | 'closing' | 'closed' } | null = null;

  get isOn(): boolean {
    return this.bar !== null;
  }

  /** The bar for which every pool has been closed, if there is one. */
  get closedFor(): number | null {
    return this.bar?.phase === 'closed' ? this.bar.since : null;
  }

  /** Returns whether this is news. */
  take({ stamp, since }: Body<'bar'>): boolean {
    if (isOlder(stamp, this.stamp) || this.bar?.phase === 'closing') return false;
    this.stamp = stamp;
    if (since === (this.bar?.since ?? null)) return false;
    this.bar = since === null ? null : { since, phase: 'open' };
    return true;
  }

  takeJobs(): Job[] {
    if (this.bar?.phase !== 'open') return [];
    this.bar.phase = 'closing';
    return [{ action: 'close-pools', id: `for bar ${this.bar.since}` }];
  }

  takeResult(closed: boolean): void {
    if (this.bar) this.bar.phase = closed ? 'closed' : 'open';
  }
}
