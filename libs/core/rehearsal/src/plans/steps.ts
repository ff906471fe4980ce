import { imageName, type Launch, type PlanStep, thousands, type Why } from '@billet/contracts';
import {
  type Deployment,
  shownVmOf,
  inListOrder,
  type Instance,
  isLeaving,
  labelOf,
  shouldRun,
} from '@billet/deployment';
import { isScaledIn, type InstanceChange } from './instance-changes';
import type { PlannedEvent } from './planned-events';
import { followWay, type Way } from './ways';

/** An instance as it stood at one moment. */
export interface InstanceSummary {
  readonly label: string;
  readonly az: string;
  readonly host: string | null;
  readonly vm: string | null;
  readonly launch: Launch | null;
  readonly ips: string;
  readonly disk: Instance['disk'];
  readonly shouldRun: boolean;
  /** What has become of the VM since. */
  readonly way: () => Way;
}

export type DeploymentSummary = ReadonlyMap<string, InstanceSummary>;

function summaryOf(state: Deployment, instance: Instance): InstanceSummary {
  const vm = shownVmOf(instance);
  return {
    label: labelOf(instance),
    az: vm?.az ?? instance.az,
    host: vm?.host ?? null,
    vm: vm?.id ?? null,
    launch: vm?.launch ?? null,
    ips: (vm?.staticIps ?? []).map(({ ip }) => ip).join(', '),
    disk: instance.disk,
    shouldRun: shouldRun(instance),
    way: vm ? followWay(state, vm) : () => ({}),
  };
}

export const summarize = (state: Deployment): DeploymentSummary =>
  new Map(Array.from(state.instances, ([id, instance]) => [id, summaryOf(state, instance)]));

const NEW_DISKS = { copied: 'disk copied', restored: 'disk restored', empty: 'new, empty disk' };

function changesBetween(before: InstanceSummary, after: InstanceSummary, { disk, attaches }: InstanceChange): string[] {
  const changes: string[] = [];
  const compare = (what: string, of: (launch: Launch, one: InstanceSummary) => string): void => {
    if (!before.launch || !after.launch) return;
    const [was, is] = [of(before.launch, before), of(after.launch, after)];
    if (was !== is) changes.push(`${what} ${was || 'none'} -> ${is || 'none'}`);
  };
  compare('image', ({ image }) => imageName(image));
  compare('cpu', ({ size }) => String(size.cpu));
  compare('ram', ({ size }) => String(size.ram));
  compare('root disk', ({ size }) => String(size.disk));
  compare('networks', ({ networks }) => networks.join(', '));
  compare('static IPs', (_, { ips }) => ips);
  compare('watchdog', ({ watchdog }) => (watchdog ? 'on' : 'off'));
  if (before.launch && after.launch && before.launch.guestData !== after.launch.guestData)
    changes.push('user data or jobs');
  const [was, is] = [before.disk?.size ?? 0, after.disk?.size ?? 0];
  if (was !== is && after.launch) changes.push(`disk ${thousands(was)} -> ${thousands(is)} MiB`);
  const [from, to] = [before.disk?.pool, after.disk?.pool];
  if (was > 0 && is > 0 && from !== to) changes.push(`disk in ${from ?? 'its host'} -> ${to ?? 'its host'}`);
  if (attaches) changes.push(`takes ${attaches.id}`);
  else if (disk && before.disk) changes.push(NEW_DISKS[disk]);
  return changes;
}

/** The step of an instance that is only powered off or on. */
function powerStep({ hold }: InstanceChange, was: InstanceSummary): PlanStep | [] {
  const { label: instance, az, host } = was;
  const from = { instance, az, host };
  if (hold === null || !was.vm) return [];
  if (hold === 'none') return { action: 'start', instance, why: 'start', from, to: { az, host }, changes: [] };
  if (hold === 'stopped' && !was.shouldRun) return [];
  return {
    action: 'stop',
    instance,
    why: 'stop',
    from,
    to: null,
    changes: hold === 'detached' ? ['its VM is deleted'] : [],
  };
}

/** The reasons for which a VM would migrate if it could. */
const LEAVES_HOST: readonly Why[] = ['evict', 'drain', 'placement'];

export function stepsOf(
  instanceChanges: readonly InstanceChange[],
  before: DeploymentSummary,
  state: Deployment,
): PlanStep[] {
  const movedAway = new Set(instanceChanges.map(({ movesFrom }) => movesFrom));
  return instanceChanges.flatMap((change): PlanStep | [] => {
    const { id, az, why, movesFrom, hold, disk, attaches } = change;
    const instance = state.instances.get(id);
    const was = before.get(movesFrom ?? id);
    const is = instance && summaryOf(state, instance);
    if (movedAway.has(id) || (!was && !is)) return [];
    if (why === null || (hold ?? 'none') !== 'none') return was ? powerStep(change, was) : [];
    const label = change.label ?? is?.label ?? '';
    const from = was ? { instance: was.label, az: was.az, host: was.host } : null;
    if (!movesFrom && (!is || isLeaving(instance) || isScaledIn(change)))
      return { action: 'delete', instance: label, why, from, to: null, changes: [] };
    if (why === 'restart' && from && is?.vm === was?.vm)
      return { action: 'restart', instance: label, why, from, to: { az: from.az, host: from.host }, changes: [] };
    if (was && is && is.vm === was.vm && (is.host !== was.host || is.disk?.size !== was.disk?.size)) {
      const kept = {
        instance: label,
        why,
        from,
        to: { az: is.az, host: is.host },
        changes: changesBetween(was, is, change),
      };
      return is.host === was.host ? { action: 'grow', ...kept } : { action: 'migrate', ...kept, ...was.way() };
    }
    // When a deploy fails, the VM that could not be replaced is still there, and says nothing of its successor.
    const to = { az: az ?? instance?.az ?? '', host: is?.vm === was?.vm ? null : (is?.host ?? null) };
    if (!was || (!was.vm && !movesFrom)) return { action: 'create', instance: label, why, from: null, to, changes: [] };
    const changes = is ? changesBetween(was, is, change) : [];
    const moves = (disk === 'copied' && !attaches) || to.az !== was.az;
    return {
      action: moves ? 'move' : 'replace',
      instance: label,
      why,
      from,
      to,
      changes,
      ...(LEAVES_HOST.includes(why) && was.way()),
    };
  });
}

/** The instances that end with the VM that they had, under another health check, load balancer setting or ingress. */
export function reconfiguredIn(
  events: readonly PlannedEvent[],
  before: DeploymentSummary,
  state: Deployment,
): string[] {
  const vms = new Set(
    events.flatMap((event) => (event.type === 'VmReconfigured' || event.type === 'VmIngressOrdered' ? event.vm : [])),
  );
  return [...state.instances.values()]
    .filter(({ id, vm }) => vm && vms.has(vm.id) && before.get(id)?.vm === vm.id)
    .sort(inListOrder)
    .map(labelOf);
}
