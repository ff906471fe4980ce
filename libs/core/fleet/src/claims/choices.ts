import { type FleetEvent, isoTime, type Recorded, type Reply } from '@billet/contracts';
import { explainChoice, profileOf } from '@billet/placement';
import { demandOf, inViewOf } from './demands';
import { evolveFleet } from '../state/evolve';
import { configOf, type Fleet, hostOf } from '../state/state';

/**
 * Applies an event to a fleet that is being replayed, and explains why it placed any of these VMs where it did. Nothing is
 * stored for this.
 */
export function choicesIn(fleet: Fleet, event: Recorded<FleetEvent>, vms: ReadonlySet<string>): Reply<'choices'> {
  if (event.type !== 'ClaimsGranted' || !event.claims.some(({ vm }) => vms.has(vm))) {
    evolveFleet(fleet, event);
    return [];
  }
  const { version } = fleet;
  const found: Reply<'choices'> = [];
  for (const grant of event.claims) {
    if (vms.has(grant.vm)) {
      const { affinityGroups, scheduler } = configOf(fleet);
      const host = hostOf(fleet, grant.host);
      const request = { ...grant, az: host.facts.az };
      const profile = profileOf(event.deployment, event.shape, affinityGroups);
      const choice = inViewOf(fleet, request, () =>
        explainChoice([...fleet.hosts.values()], demandOf(fleet, profile, request), scheduler, host),
      );
      found.push({ vm: grant.vm, choice: { ...choice, at: isoTime(event.at) } });
    }
    evolveFleet(fleet, { ...event, claims: [grant] });
  }
  // The claims were applied one by one, and are one event.
  fleet.version = version + 1;
  return found;
}
