import { type DeploymentEvent, imageName, type Launch, type PlanStep, thousands } from '@billet/contracts';
import { type Deployment, faceOf, inListOrder, type Instance, isLeaving, labelOf, shouldRun } from '@billet/deployment';
import { isScaledIn, type Story } from './instance-changes';

/** An instance as it stood at one moment. */
export interface Likeness {
  readonly label: string;
  readonly az: string;
  readonly host: string | null;
  readonly vm: string | null;
  readonly launch: Launch | null;
  readonly ips: string;
  readonly disk: Instance['disk'];
  readonly shouldRun: boolean;
}

export type Portrait = ReadonlyMap<string, Likeness>;

function likenessOf(instance: Instance): Likeness {
  const vm = faceOf(instance);
  return {
    label: labelOf(instance),
    az: vm?.az ?? instance.az,
    host: vm?.host ?? null,
    vm: vm?.id ?? null,
    launch: vm?.launch ?? null,
    ips: (vm?.staticIps ?? []).map(({ ip }) => ip).join(', '),
    disk: instance.disk,
    shouldRun: shouldRun(instance),
  };
}

export const portraitOf = (state: Deployment): Portrait =>
  new Map(Array.from(state.instances, ([id, instance]) => [id, likenessOf(instance)]));

function changesBetween(before: Likeness, after: Likeness, { disk, attaches }: Story): string[] {
  const changes: string[] = [];
  const compare = (what: string, of: (launch: Launch, one: Likeness) => string): void => {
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
  if (before.launch && after.launch && before.launch.guestData !== after.launch.guestData)
    changes.push('user data or jobs');
  const [was, is] = [before.disk?.size ?? 0, after.disk?.size ?? 0];
  if (was !== is && after.launch) changes.push(`disk ${thousands(was)} -> ${thousands(is)} MiB`);
  if (attaches) changes.push(`takes ${attaches.id}`);
  else if (disk && before.disk) changes.push(disk === 'copied' ? 'disk copied' : 'new, empty disk');
  return changes;
}

/** The step of an instance that is only powered off or on. */
function powerStep({ hold }: Story, was: Likeness): PlanStep | [] {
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

export function stepsOf(stories: readonly Story[], before: Portrait, state: Deployment): PlanStep[] {
  const relieved = new Set(stories.map(({ relieves }) => relieves));
  return stories.flatMap((story): PlanStep | [] => {
    const { id, az, why, relieves, hold, disk, attaches } = story;
    const instance = state.instances.get(id);
    const was = before.get(relieves ?? id);
    const is = instance && likenessOf(instance);
    if (relieved.has(id) || (!was && !is)) return [];
    if (why === null || (hold ?? 'none') !== 'none') return was ? powerStep(story, was) : [];
    const label = story.label ?? is?.label ?? '';
    const from = was ? { instance: was.label, az: was.az, host: was.host } : null;
    if (!relieves && (!is || isLeaving(instance) || isScaledIn(story)))
      return { action: 'delete', instance: label, why, from, to: null, changes: [] };
    // When a deploy fails, the VM that could not be replaced is still there, and says nothing of its successor.
    const to = { az: az ?? instance?.az ?? '', host: is?.vm === was?.vm ? null : (is?.host ?? null) };
    if (!was || (!was.vm && !relieves)) return { action: 'create', instance: label, why, from: null, to, changes: [] };
    const changes = is ? changesBetween(was, is, story) : [];
    const moves = (disk === 'copied' && !attaches) || to.az !== was.az;
    return { action: moves ? 'move' : 'replace', instance: label, why, from, to, changes };
  });
}

/** The instances that end with the VM that they had, under another health check or load balancer setting. */
export function reconfiguredIn(events: readonly DeploymentEvent[], before: Portrait, state: Deployment): string[] {
  const vms = new Set(events.flatMap((event) => (event.type === 'VmReconfigured' ? event.vm : [])));
  return [...state.instances.values()]
    .filter(({ id, vm }) => vm && vms.has(vm.id) && before.get(id)?.vm === vm.id)
    .sort(inListOrder)
    .map(labelOf);
}
