import { setTimeout } from 'node:timers/promises';
import type { Finding } from '@billet/contracts';

const PATIENCE_MS = 2500;

interface Check {
  readonly check: Finding['check'];
  readonly look: () => Promise<Finding[]>;
  /** `part`: the check covers only some of the service's work, so its failure leaves the service ready. */
  readonly scope: 'service' | 'part';
}

/** What a service checks about itself, for its readiness and for `billet doctor`. */
export class SelfChecks {
  private readonly checks: Check[] = [];

  add(check: Check['check'], look: Check['look'], scope: Check['scope'] = 'service'): void {
    this.checks.push({ check, look, scope });
  }

  /** Why the service is not ready. */
  async whyNotReady(): Promise<string[]> {
    const findings = await this.run(this.checks.filter(({ scope }) => scope === 'service'));
    return findings.flatMap(({ level, text }) => (level === 'fail' ? text : []));
  }

  findings(): Promise<Finding[]> {
    return this.run(this.checks);
  }

  private async run(checks: readonly Check[]): Promise<Finding[]> {
    const found = checks.map(({ check, look }) => {
      const failure = (text: string): Finding[] => [{ check, level: 'fail', text }];
      return Promise.race([
        look().catch((error: unknown) => failure((error as Error).message.slice(0, 500))),
        setTimeout(PATIENCE_MS, failure(`the ${check} did not answer in time`), { ref: false }),
      ]);
    });
    return (await Promise.all(found)).flat();
  }
}
