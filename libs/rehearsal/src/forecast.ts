import {
  bug,
  type DeploymentEvent,
  type Failure,
  type FleetCopy,
  type HostFacts,
  type Pace,
  type Plan,
  type Recorded,
} from '@billet/contracts';
import { type Deployment, type IntentOf, ordersFor, type Vm } from '@billet/deployment';
import { fleetFromCopy } from '@billet/fleet';
import {
  entryOf,
  type JournalEntry,
  planOf,
  SimulatedMachine,
  subjectOf,
  switchedOff,
  type VmState,
} from '@billet/host';
import { Rehearsal } from './rehearsal';
import { portraitOf, stepsBetween } from './steps';
import { groupsOver, orphansOver, peakOver } from './tallies';

/** Nothing is lost in a forecast, so nothing needs saying twice. */
const UNHURRIED: Pace = { resendMs: Infinity, refreshMs: Infinity, heartbeatMs: Infinity, graceMs: 0 };

export type Forecast = Pick<Plan, 'steps' | 'groups' | 'peak' | 'orphaned_disks'> & {
  readonly failure: Failure | null;
};

function stateOf(vm: Vm, deployment: string): VmState {
  const off = switchedOff(vm.id, deployment, vm.boots);
  if (vm.seen === 'crashed') return { ...off, status: 'crashed', detail: vm.reason };
  if (vm.seen !== 'running') return off;
  if (vm.health === 'failed') return { ...off, status: 'running', guest: 'down', detail: vm.reason };
  return { ...off, status: 'running', guest: vm.health === 'healthy' ? 'up' : 'booting', forwards: [...vm.forwards] };
}

/** A machine with the VMs that the deployment believes are on the host. The journal opens with what runs there. */
function machineFor(
  { name: host }: HostFacts,
  state: Deployment,
  now: number,
  journal: JournalEntry[],
  opening: JournalEntry[],
): SimulatedMachine {
  const machine = new SimulatedMachine({
    host,
    failCreate: null,
    // Booting has to take some time, or replacements that are in flight together would never be down together.
    guestOf: () => ({ bootMs: 1, behaviour: 'healthy' }),
    journal: (entry) => journal.push(entry),
  });
  const { launches, vms } = ordersFor(state, host);
  for (const order of vms) {
    const vm = state.vms.get(order.id);
    const launch = launches[order.launch];
    if (!vm || !launch || vm.seen === 'nothing') continue;
    const subject = subjectOf(host, planOf(order, launch, state.name));
    const local = stateOf(vm, state.name);
    machine.install(subject, local);
    if (local.status === 'running') opening.push(entryOf(now, 'start', subject));
    if (local.guest === 'up') opening.push(entryOf(now, 'ready', subject));
  }
  return machine;
}

/**
 * What a deploy would do, found by doing it: with the services' own cores, over hosts on which nothing goes wrong.
 * It uses up the state that it is given, so give it a copy.
 */
export function forecast(state: Deployment, fleet: FleetCopy, intent: IntentOf<'deploy'>, now: number): Forecast {
  // A plan shows the failure, and not the rollback that would follow it. Its balancers never keep it waiting.
  state.restorable.length = 0;
  state.balancers.clear();
  const before = portraitOf(state);
  const events: Recorded<DeploymentEvent>[] = [];
  const opening: JournalEntry[] = [];
  const journal: JournalEntry[] = [];
  const mostEvents = 1000 * intent.spec.groups.reduce((sum, { instances }) => sum + instances + 1, before.size + 10);
  const rehearsal = new Rehearsal({
    now,
    name: 'planned',
    pace: UNHURRIED,
    fleet: fleetFromCopy(fleet, now),
    onDeploymentEvents: (_, batch) => {
      for (const event of batch) events.push(event);
      // No time passes here, so a deploy that went in circles would take the conductor with it.
      if (events.length > mostEvents) bug(`the rehearsal does not end. It repeats ${batch[0]?.type ?? ''}`);
    },
  });
  for (const { facts, silent } of fleet.hosts) {
    if (!silent) rehearsal.addHost(facts, machineFor(facts, state, now, journal, opening));
  }
  rehearsal.conductor(state.name, state).give({ kind: 'command', body: intent });
  const ended = rehearsal.clock.runUntil(() => state.tasks.get(intent.id)?.endedAt != null, Infinity);
  const task = state.tasks.get(intent.id) ?? bug('the rehearsal took no task');
  const stuck: Failure = { code: 'refused', message: 'The deploy would wait for a host that has stopped answering.' };
  return {
    failure: ended ? task.failure : stuck,
    steps: stepsBetween(before, state, events),
    groups: groupsOver(state, opening, journal),
    peak: peakOver(opening, journal),
    orphaned_disks: orphansOver(before, events),
  };
}
