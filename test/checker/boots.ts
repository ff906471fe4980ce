import type { JournalEntry } from './evidence';

/** One run of a VM, from its `start` in the journal to its `stop` or `crash`. */
export interface Boot extends JournalEntry {
  /** The last host that it ran on. */
  host: string;
  /** Its instance's id. */
  readonly id: string;
  /** When the VM was first started, which is `time` unless this is a later boot. */
  readonly createdAt: number;
  /** Positions in the journal, which order entries of the same millisecond. Infinity while it runs. */
  readonly began: number;
  ended: number;
  endedAt: number;
  endedBy: 'stop' | 'crash' | null;
  /** Each stretch from a `ready` to whatever came next. */
  readonly healthy: Stretch[];
}

export interface Stretch {
  readonly began: number;
  readonly from: number;
  ended: number;
  until: number;
  endedBy: 'stop' | 'crash' | 'unhealthy' | null;
}

/** What its persistent disk takes of its host. */
export const localSizeOf = ({ pool, disk_size: size }: Boot) => (pool === undefined ? size : 0);

export const idIn = ({ instance }: { instance: string }) => instance.slice(instance.indexOf('/') + 1);

/** Whether it was going on at this position of the journal. */
export const spans = ({ began, ended }: Boot | Stretch, position: number) => began < position && position < ended;

/** In the order of their starts. */
export function bootsIn(journal: readonly JournalEntry[]): Boot[] {
  const boots: Boot[] = [];
  const latest = new Map<string, Boot>();
  journal.forEach((entry, position) => {
    const { action, time, vm } = entry;
    const boot = latest.get(vm);
    const open = { began: position, ended: Infinity, endedBy: null };
    if (action === 'start') {
      // A host that loses power may have no chance to write that its guests died.
      if (boot?.endedBy === null) close(boot, 'crash', position, time);
      const createdAt = boot?.createdAt ?? time;
      boots.push({ ...entry, ...open, id: idIn(entry), createdAt, endedAt: Infinity, healthy: [] });
      latest.set(vm, boots.at(-1)!);
    } else if (boot?.endedBy === null) {
      if (action === 'migrate') boot.host = entry.host;
      if (action === 'ready' && boot.healthy.at(-1)?.endedBy !== null)
        boot.healthy.push({ ...open, from: time, until: Infinity });
      if (action === 'unhealthy' || action === 'stop' || action === 'crash') close(boot, action, position, time);
    }
  });
  return boots;
}

/** Boots, each cut in two wherever it migrated. The part after a migration has that `action`, and its time. */
export function staysIn(boots: readonly Boot[], journal: readonly JournalEntry[]): Boot[] {
  const moves = journal.flatMap((entry, position) => (entry.action === 'migrate' ? { entry, position } : []));
  const stays = boots.flatMap((boot) => {
    const own = moves.filter(({ entry, position }) => entry.vm === boot.vm && spans(boot, position));
    if (own.length === 0) return boot;
    return [{ entry: journal[boot.began]!, position: boot.began }, ...own].map(({ entry, position }, i) => {
      const end = own[i] && { ended: own[i].position, endedAt: own[i].entry.time };
      return { ...boot, ...entry, began: position, ...end };
    });
  });
  return stays.sort((a, b) => a.began - b.began);
}

function close(boot: Boot, endedBy: NonNullable<Stretch['endedBy']>, ended: number, time: number) {
  const stretch = boot.healthy.at(-1);
  if (stretch?.endedBy === null) Object.assign(stretch, { ended, until: time, endedBy });
  if (endedBy !== 'unhealthy') Object.assign(boot, { ended, endedAt: time, endedBy });
}
