import type { Intent } from '@billet/deployment';
import { group, manifestOf } from '../../support/fixtures';
import { fence } from '../../support/happenings';
import type { Change } from '../../support/operator';
import type { World } from '../../support/world';
import type { Scenario, Step } from './scenario';

function groupFrom(name: string, { fixed, ...fields }: Scenario['first']['web']) {
  const first = name === 'web' ? 10 : 15;
  const ips = Array.from({ length: fields.instances }, (_, i) => `10.9.0.${first + i}`);
  const update = fixed || fields.persistent_disk ? { ...fields.update, strategy: 'rolling' } : fields.update;
  return group({ name, ...fields, update, ...(fixed ? { networks: [{ name: 'wide', static_ips: ips }] } : {}) });
}

/** A second replica takes the work for its own, as when leases are in doubt. */
function addRival(world: World, what: string, forMs: number) {
  const { rehearsal } = world;
  const { conductors, schedulers } = rehearsal.rivals;
  if (conductors.has(what)) return;
  const rival =
    what === 'scheduler'
      ? rehearsal.newScheduler(world.storedFleet())
      : rehearsal.newConductor(world.storedState(what));
  if (what === 'scheduler') schedulers.add(rival);
  else conductors.set(what, rival);
  rehearsal.clock.at(world.now + forMs, () => {
    rival.kill();
    schedulers.delete(rival);
    conductors.delete(what);
  });
}

export interface Run {
  readonly world: World;
  readonly cutOffUntil: Map<string, number>;
  readonly sent: Intent[];
}

export function take({ world, cutOffUntil, sent }: Run, next: Step) {
  const send = (intent: Intent) => (sent.push(intent), world.send(intent));
  const exists = 'name' in next && world.exists(next.name);
  if (next.step === 'deploy') {
    const wanted = [groupFrom('web', next.web), ...(next.db ? [groupFrom('db', next.db)] : [])];
    send(world.deployIntent(manifestOf(wanted, { name: next.name, version: next.version })));
  } else if (next.step === 'change') {
    if (exists) send(world.changeIntent(next.change as Change, next.name));
  } else if (next.step === 'drain') {
    world.begin({ type: 'drain', hosts: [next.host], disks: next.disks, timeoutMs: 100_000 });
  } else if (next.step === 'uncordon') {
    world.begin({ type: 'uncordon', zone: next.host.slice(0, 2) });
  } else if (next.step === 'consolidate') {
    world.begin({ type: 'consolidate', timeoutMs: 100_000 });
  } else if (next.step === 'attach') {
    const disk = [...world.fleet.disks.values()].find(({ orphanedAt }) => orphanedAt !== null)?.id;
    if (exists && disk)
      send(world.changeIntent({ type: 'attach-disk', group: next.group, instance: next.instance, disk }, next.name));
  } else if (next.step === 'partition') {
    for (const node of next.nodes) cutOffUntil.set(node, world.now + next.forMs);
  } else if (next.step === 'crash before publishing') {
    (next.what === 'scheduler' ? world.fleetLog : world.log(next.what)).crashAfter(next.events);
  } else if (next.step === 'rival') {
    addRival(world, next.what, next.forMs);
  } else if (next.step === 'repeat a command') {
    world.send(sent[sent.length >> 1]);
  } else if (next.step === 'restart') {
    if (next.what === 'scheduler') world.restartScheduler();
    else if (next.what === 'health-signal') world.restartHealthSignal();
    else world.restartConductor(next.what);
  } else {
    const target = world.rehearsal.hosts.get(next.host)!;
    if (next.step === 'restart agent') target.restartAgent();
    else if (next.step === 'kill agent') target.agent.kill();
    else if (next.step === 'fence' || next.step === 'forget') {
      // Whichever host is lost by now, since the one that was drawn seldom is.
      const name = [...world.fleet.writtenOff][0]?.name;
      if (!name || world.rehearsal.hosts.get(name)!.agent.running) return;
      fence(world, name);
      if (next.step === 'forget') world.sendToFleet({ type: 'forget-host', host: name });
    } else target.crashVm(target.machine.inventory()[0]?.id ?? '');
  }
}
