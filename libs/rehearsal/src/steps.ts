import {
  type DeploymentEvent,
  entry,
  imageName,
  type Launch,
  type PlanStep,
  thousands,
  type Why,
} from '@billet/contracts';
import { type Deployment, faceOf, type Instance, isRetiring, labelOf } from '@billet/deployment';

/** An instance as it stood at one moment. */
export interface Likeness {
  readonly label: string;
  readonly az: string;
  readonly host: string | null;
  readonly vm: string | null;
  readonly launch: Launch | null;
  readonly ips: string;
  readonly disk: Instance['disk'];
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
  };
}

export const portraitOf = (state: Deployment): Portrait =>
  new Map(Array.from(state.instances, ([id, instance]) => [id, likenessOf(instance)]));

function changesBetween(before: Likeness, after: Likeness, copied: boolean): string[] {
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
  if (before.disk && after.disk && before.disk.id !== after.disk.id)
    changes.push(copied ? 'disk copied' : 'new, empty disk');
  return changes;
}

interface Story {
  label: string;
  az: string | null;
  why: Why;
  relieves: string | null;
  copied: boolean;
}

/** What happened to each instance, in the order in which work on them began. */
function storiesIn(events: readonly (DeploymentEvent & { about: string | null })[]): Map<string, Story> {
  const stories = new Map<string, Story>();
  for (const event of events) {
    if (event.type !== 'InstanceAdded' && event.type !== 'InstanceRetired' && event.type !== 'VmRequested') continue;
    const story = entry(stories, event.instance, (): Story => ({
      label: event.about ?? '',
      az: null,
      why: 'new',
      relieves: null,
      copied: false,
    }));
    if (event.type === 'InstanceAdded') {
      Object.assign(story, {
        az: event.az,
        relieves: event.relieves?.instance ?? null,
        why: event.relieves?.why ?? 'new',
      });
    } else if (event.type === 'VmRequested') {
      Object.assign(story, { why: event.why, copied: event.disk?.copyOf != null });
      stories.delete(event.instance);
      stories.set(event.instance, story);
    } else if (event.why !== 'withdrawn') story.why = event.why;
  }
  return stories;
}

export function stepsBetween(before: Portrait, state: Deployment, events: Parameters<typeof storiesIn>[0]): PlanStep[] {
  const stories = storiesIn(events);
  const relieved = new Set(Array.from(stories.values(), ({ relieves }) => relieves));
  return [...stories].flatMap(([id, { label, az, why, relieves, copied }]): PlanStep | [] => {
    const instance = state.instances.get(id);
    const was = before.get(relieves ?? id);
    const is = instance && likenessOf(instance);
    const from = was ? { instance: was.label, az: was.az, host: was.host } : null;
    if (relieved.has(id) || (!was && !is)) return [];
    if (!relieves && (!is || isRetiring(instance)))
      return { action: 'delete', instance: label, why, from, to: null, changes: [] };
    // When a deploy fails, the VM that could not be replaced is still there, and says nothing of its successor.
    const to = { az: az ?? instance?.az ?? '', host: is?.vm === was?.vm ? null : (is?.host ?? null) };
    if (!was || (!was.vm && !relieves)) return { action: 'create', instance: label, why, from: null, to, changes: [] };
    const changes = is ? changesBetween(was, is, copied) : [];
    return { action: copied || to.az !== was.az ? 'move' : 'replace', instance: label, why, from, to, changes };
  });
}
