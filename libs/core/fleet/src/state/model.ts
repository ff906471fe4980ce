import { FLEET_STREAM, type FleetEvent, readFleetEvent, type StreamModel } from '@billet/contracts';
import { evolveFleet } from './evolve';
import { emptyFleet, type Fleet } from './state';

/** Raise it with any change to the state's shape, or to what `evolve` makes of stored events. */
const FLEET_FORMAT = 2;

function weigh(event: FleetEvent): number {
  if (event.type === 'ClaimsGranted') return event.claims.length;
  if (event.type === 'ClaimsReleased') return event.releases.length;
  return event.type === 'HostsHeard' ? event.hosts.length : 1;
}

export const FLEET_MODEL: StreamModel<Fleet, FleetEvent> = {
  name: FLEET_STREAM,
  empty: emptyFleet,
  evolve: evolveFleet,
  read: readFleetEvent,
  checkpoints: `fleet-${FLEET_FORMAT}`,
  // A claim is a fifth of the work of an instance, which takes five events to deploy.
  sizeOf: ({ claims, hosts }) => (claims.size + hosts.size) / 5,
  weigh,
};
