import { type Forward, hashOf, type HealthCheck, type Trial } from '@billet/contracts';
import type { VmPlan, VmState } from '@billet/host';
import { CheckRunner } from './check-runner';
import type { KnownCondition } from './health-check';

type Result = Pick<VmState, 'guest' | 'detail'>;

/** One guest's health check, and the changed check that a rollout tries beside it. */
export class GuestChecks {
  trial: Trial | undefined;
  private readonly inForce = new CheckRunner();
  private readonly onTrial = new CheckRunner();

  constructor(
    private readonly folder: string,
    /** Called with a new result of the check in force, and with null when `trial` has changed. */
    private readonly changed: (result: Result | null) => void,
  ) {}

  /** Stops the checks that the plan no longer has. They would miss once their ports are no longer forwarded. */
  stopOutdated({ launch: { check }, trialCheck }: VmPlan): void {
    this.inForce.stopUnless(check);
    this.onTrial.stopUnless(trialCheck);
    if (!trialCheck || this.trial?.check !== hashOf(trialCheck)) this.trial = undefined;
  }

  run({ launch, trialCheck }: VmPlan, probes: readonly Forward[], guest: KnownCondition, startedAt: number): void {
    const run = (
      runner: CheckRunner,
      check: HealthCheck,
      from: KnownCondition,
      take: (result: Result) => void,
    ): void => {
      const forward = probes.find((one) => one.guest === check.port);
      if (forward) runner.run(check, { forward, folder: this.folder, guest: from, startedAt }, take);
    };
    if (launch.check) run(this.inForce, launch.check, guest, this.changed);
    if (trialCheck)
      run(this.onTrial, trialCheck, 'down', (result) => {
        this.trial = { check: hashOf(trialCheck), passed: result.guest === 'up', detail: result.detail };
        this.changed(null);
      });
  }

  stop(): void {
    this.inForce.stop();
    this.onTrial.stop();
    this.trial = undefined;
  }
}
