import { canonical, type HealthCheck } from '@billet/contracts';
import { keepChecking } from './health-check';

type CheckArguments = Parameters<typeof keepChecking>;

/** Runs one health check at a time. A check that has not changed runs on, and keeps its count of passes and misses. */
export class CheckRunner {
  private current: { readonly check: string; readonly over: AbortController } | null = null;

  run(check: HealthCheck, target: CheckArguments[1], changed: CheckArguments[3]): void {
    this.stopUnless(check);
    if (this.current) return;
    this.current = { check: canonical(check), over: new AbortController() };
    void keepChecking(check, target, this.current.over.signal, changed);
  }

  stopUnless(check: HealthCheck | null | undefined): void {
    if (this.current?.check !== canonical(check)) this.stop();
  }

  stop(): void {
    this.current?.over.abort();
    this.current = null;
  }
}
