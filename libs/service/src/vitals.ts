import { setTimeout } from 'node:timers/promises';
import type { Finding } from '@billet/contracts';

const PATIENCE_MS = 2500;

/** What a service checks about itself, for its readiness and for `billet doctor`. */
export class Vitals {
  private readonly checks: { readonly check: Finding['check']; readonly look: () => Promise<Finding[]> }[] = [];

  add(check: Finding['check'], look: () => Promise<Finding[]>): void {
    this.checks.push({ check, look });
  }

  async findings(): Promise<Finding[]> {
    const found = this.checks.map(({ check, look }) => {
      const failure = (text: string): Finding[] => [{ check, level: 'fail', text }];
      return Promise.race([
        look().catch((error: unknown) => failure((error as Error).message.slice(0, 500))),
        setTimeout(PATIENCE_MS, failure(`the ${check} did not answer in time`), { ref: false }),
      ]);
    });
    return (await Promise.all(found)).flat();
  }
}
