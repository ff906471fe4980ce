import { type Choice, type FleetEvent, isoTime, type Recorded } from '@billet/contracts';
import { explainChoice, profileOf } from '@billet/placement';
import { demandOf, inViewOf } from './demands';
import { evolveFleet } from '../state/evolve';
import { configOf, emptyFleet, hostOf } from '../state/state';

/**
 * Explains why VMs were placed where they were, by replaying the fleet up to each placement. Nothing is stored for
 * this.
 */
export class ChoiceFinder {
  readonly found: { vm: string; choice: Choice }[] = [];
  private readonly fleet = emptyFleet();

  constructor(private readonly vms: ReadonlySet<string>) {}

  get done(): boolean {
    return this.found.length === this.vms.size;
  }

  take(event: Recorded<FleetEvent>): void {
    const { fleet } = this;
    if (event.type !== 'ClaimsGranted') return evolveFleet(fleet, event);
    for (const grant of event.claims) {
      if (this.vms.has(grant.vm)) {
        const { affinityGroups, scheduler } = configOf(fleet);
        const host = hostOf(fleet, grant.host);
        const request = { ...grant, az: host.facts.az };
        const profile = profileOf(event.deployment, event.shape, affinityGroups);
        const choice = inViewOf(fleet, request, () =>
          explainChoice([...fleet.hosts.values()], demandOf(fleet, profile, request), scheduler, host),
        );
        this.found.push({ vm: grant.vm, choice: { ...choice, at: isoTime(event.at) } });
      }
      evolveFleet(fleet, { ...event, claims: [grant] });
    }
  }
}
