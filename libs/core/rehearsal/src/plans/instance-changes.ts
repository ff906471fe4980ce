import { type DeploymentEvent, type DiskRef, entry, type Hold, type Recorded, type Why } from '@billet/contracts';

/** What happened to one instance in a rehearsal. */
export interface Story {
  readonly id: string;
  /** GROUP/INDEX, as the instance's first event gave it. */
  label: string | null;
  az: string | null;
  /** Why the instance got a new VM, or was removed. Null if neither happened. */
  why: Why | null;
  /** The instance in another zone whose place this one takes. */
  relieves: string | null;
  /** The kind of new disk that its new VM gets, if any. */
  disk: 'empty' | 'copied' | null;
  /** The orphan that the instance takes. */
  attaches: DiskRef | null;
  hold: Hold | null;
  /** Whether the command itself named the instance. */
  named: boolean;
}

/** Whether the work goes on with or without the command, unless the command names the instance. */
export const isUpkeep = (why: Why | null): boolean => why === 'drain' || why === 'heal' || why === 'evict';

/** A scale-in that fails in its rehearsal is undone there. The real one may not fail, so its plan still shows what it removes. */
export const isScaledIn = ({ why }: Story): boolean => why === 'scale-in';

function instancesIn(event: DeploymentEvent): readonly string[] {
  switch (event.type) {
    case 'InstancesHeld':
    case 'RecreateRequested':
      return event.instances;
    case 'InstanceAdded':
    case 'InstanceRetired':
    case 'VmRequested':
    case 'DiskAttachRequested':
    case 'EvictionRequested':
      return [event.instance];
    default:
      return [];
  }
}

function take(story: Story, event: DeploymentEvent): void {
  switch (event.type) {
    case 'InstanceAdded':
      story.az = event.az;
      story.relieves = event.relieves?.instance ?? null;
      story.why = event.relieves?.why ?? 'new';
      story.attaches = event.reclaims ?? null;
      break;
    case 'InstanceRetired':
      story.why = event.why === 'withdrawn' ? (story.why ?? 'new') : event.why;
      break;
    case 'VmRequested':
      // An instance that is updated and then drained was still updated.
      if (story.why === null || !isUpkeep(event.why)) story.why = event.why;
      if (event.disk?.fresh && story.disk !== 'empty') story.disk = event.disk.copyOf ? 'copied' : 'empty';
      break;
    case 'RecreateRequested':
      story.why = 'recreate';
      break;
    case 'DiskAttachRequested':
      story.attaches = event.disk;
      break;
    case 'InstancesHeld':
      story.hold = event.hold;
      break;
    default:
  }
}

/** What happened to each instance, in the order in which their VMs were requested. */
export function storiesIn(events: readonly Recorded<DeploymentEvent>[]): Story[] {
  const stories = new Map<string, Story>();
  for (const event of events) {
    for (const id of instancesIn(event)) {
      const story = entry(stories, id, (): Story => ({
        id,
        label: null,
        az: null,
        why: null,
        relieves: null,
        disk: null,
        attaches: null,
        hold: null,
        named: false,
      }));
      story.label ??= event.about;
      story.named ||= event.cause === 'command';
      take(story, event);
      if (event.type === 'VmRequested' && stories.delete(id)) stories.set(id, story);
    }
  }
  return [...stories.values()];
}
