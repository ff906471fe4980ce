import {
  type Body,
  byName,
  type FleetEvent,
  groupBy,
  type EventRecorder,
  type Outage,
  refused,
} from '@billet/contracts';
import { configOf, type Fleet, type FleetHost, hostOf } from '../state/state';

/*
 * Decides when a silent host is written off as lost. A silent host may still run its VMs, most of all when many fall
 * silent at once.
 */

/**
 * Hosts that fail together are noticed a second or two apart. None is written off for this long, so that an outage is
 * seen whole.
 */
const SETTLE_MS = 3000;
/** health-signal repeats that a host is silent every second. After a gap this long, the wait starts again. */
const GAP_MS = 5000;

/** Whether the host is silent, and nothing has been decided about it. */
export const unaccounted = ({ silent, fate, drained }: FleetHost): boolean => silent && fate === null && !drained;

export const awaitsFence = ({ healing }: Fleet, { fate, vms }: FleetHost): boolean =>
  healing && fate === 'lost' && vms > 0;

export function outageOf(fleet: Fleet): Outage | null {
  const hosts = [...fleet.hosts.values()].filter(({ fate, drained }) => fate !== 'forgotten' && !drained);
  if (!hosts.some(unaccounted)) return null;
  const silent = hosts.filter((host) => host.silent).length;
  if (silent > hosts.length / 2) return { az: null, silent, of: hosts.length };
  const dark = [...groupBy(hosts, ({ facts }) => facts.az)]
    .filter(([, zone]) => zone.length > 1 && zone.every((host) => host.silent) && zone.some(unaccounted))
    .sort(([a], [b]) => byName(a, b))[0];
  return dark ? { az: dark[0], silent: dark[1].length, of: dark[1].length } : null;
}

const CHANGES_COUNT = new Set<FleetEvent['type']>([
  'HostsHeard',
  'HostsFellSilent',
  'HostsWrittenOff',
  'HostsDrained',
  'HostsUncordoned',
]);

export class SilenceWatch {
  /**
   * For each host, the span in which it has been reported silent with no gap. A restarted scheduler starts to count
   * again.
   */
  private readonly runs = new Map<string, { readonly from: number; readonly to: number }>();
  private readonly settled = new Set<FleetHost>();
  private counted = false;

  take(fleet: Fleet, { heard, silent }: Body<'hostVerdicts'>, now: number): void {
    for (const { facts } of heard) if (fleet.hosts.get(facts.name)?.silent === false) this.runs.delete(facts.name);
    for (const { name, order } of silent) {
      const host = fleet.hosts.get(name);
      if (!host || !unaccounted(host) || order < host.order) continue;
      const run = this.runs.get(name);
      const from = run && now - run.to < GAP_MS ? run.from : now;
      this.runs.set(name, { from, to: now });
      if (now - from >= SETTLE_MS) this.settled.add(host);
    }
  }

  /** Notices outages, and writes hosts off. Call it after a decision's inputs have been taken. */
  review(fleet: Fleet, recorder: EventRecorder<FleetEvent>): void {
    if (!this.counted || recorder.events.some(({ type }) => CHANGES_COUNT.has(type))) {
      const outage = outageOf(fleet);
      if (outage && JSON.stringify(outage) !== JSON.stringify(fleet.outage))
        recorder.record({ type: 'OutageNoticed', outage });
      if (!outage && fleet.outage) recorder.record({ type: 'OutageEnded' });
      this.counted = true;
    }
    const hosts = [...this.settled].filter(unaccounted).map(({ name }) => name);
    this.settled.clear();
    // Hosts come back from an outage one by one, so those that are still silent get a whole timeout again.
    const calm = !fleet.outage && recorder.now >= fleet.outageEndedAt + configOf(fleet).hostTimeoutMs + SETTLE_MS;
    if (hosts.length > 0 && fleet.healing && calm) recorder.record({ type: 'HostsWrittenOff', hosts, fate: 'lost' });
  }
}

export interface FenceResult {
  readonly host: string;
  /** When the silence began for which the host was fenced. */
  readonly since: number;
  readonly error: string | null;
}

export function takeFenceResult(
  fleet: Fleet,
  { host: name, since, error }: FenceResult,
  recorder: EventRecorder<FleetEvent>,
): void {
  const host = hostOf(fleet, name);
  if (host.fate !== 'lost' || host.since !== since) return;
  if (error === null) recorder.record({ type: 'HostsWrittenOff', hosts: [name], fate: 'fenced' });
  else if (error !== host.fenceError) recorder.record({ type: 'FenceFailed', host: name, error });
}

/** Ends each `forget-host` task once the deployments have released their claims on the host. */
export function endForgettings(fleet: Fleet, recorder: EventRecorder<FleetEvent>): void {
  for (const task of fleet.openTasks) {
    const host = task.command === 'forget-host' ? fleet.hosts.get(task.hosts[0] ?? '') : undefined;
    if (!host || (host.fate === 'forgotten' && host.vms > 0)) continue;
    recorder.record(
      { type: 'TaskEnded', id: task.id, failure: host.silent ? null : refused(`${host.name} has come back.`) },
      task,
    );
  }
}
