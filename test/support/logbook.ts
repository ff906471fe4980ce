import { emptyDeployment, evolveDeployment, instanceViews } from '@billet/deployment';
import { diskViews, emptyFleet, evolveFleet, hostViews } from '@billet/fleet';
import type { Disturbance, Evidence, Request } from '../checker';
import { type Stored, taskRecords } from './task-records';

function rebuild({ fleetEvents, deploymentEvents }: Stored): Pick<Evidence, 'rebuilt' | 'claims'> {
  const fleet = emptyFleet();
  for (const event of fleetEvents) evolveFleet(fleet, event);
  const instances = [...deploymentEvents].flatMap(([name, events]) => {
    const state = emptyDeployment(name);
    for (const event of events) evolveDeployment(state, event);
    return instanceViews(state);
  });
  return {
    rebuilt: { instances, hosts: hostViews(fleet), disks: diskViews(fleet) },
    claims: Array.from(fleet.claims.values(), ({ grant: { vm, instance, host }, parked }) => ({
      vm,
      instance,
      host,
      holdsRoom: !parked,
    })),
  };
}

/** The bars as the scheduler tells of them, for a cluster whose Ceph the test does not watch. */
const barsIn = ({ fleetEvents }: Stored): Evidence['bars'] =>
  fleetEvents.flatMap((event, position) => {
    if (event.type !== 'HostBarred') return [];
    const lifted = fleetEvents.slice(position).find((one) => one.type === 'BarLiftOrdered' && one.host === event.host);
    return { host: event.host, from: event.at, until: lifted?.at ?? Infinity };
  });

/** What a test has sent to a cluster and done to it, kept for the checker. */
export class Logbook {
  /** By id. */
  readonly sent = new Map<string, Request>();
  readonly acknowledged: string[] = [];
  private readonly disturbances: { -readonly [Key in keyof Disturbance]: Disturbance[Key] }[] = [];

  disturb(kind: Disturbance['kind'], host: string | null, from: number, until = Infinity) {
    this.disturbances.push({ kind, host, from, until });
  }

  /** Ends the disturbances of that kind and host which are still going on. */
  restore(kind: Disturbance['kind'], host: string | null, at: number) {
    for (const one of this.disturbances)
      if (one.kind === kind && one.host === host && one.until === Infinity) one.until = at;
  }

  evidence(
    stored: Stored,
    seen: Pick<Evidence, 'journal' | 'live' | 'now' | 'lagMs'> & Partial<Pick<Evidence, 'bars'>>,
  ): Evidence {
    const { silences, ...records } = taskRecords(stored, this.sent);
    const disturbances = [...this.disturbances, ...silences];
    return {
      bars: barsIn(stored),
      ...seen,
      ...records,
      ...rebuild(stored),
      acknowledged: this.acknowledged,
      disturbances,
    };
  }
}
