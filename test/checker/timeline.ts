import { anyOf, type Count, type Counts, countsAfterDeploy, countsAfterRollback, exactly } from './counts';
import type { Command, Progress } from './evidence';
import { formerNamesOf, type Group, groupsOf, ramOf, type WrittenConfig } from './written';

type Groups = ReadonlyMap<string, Group>;

/** What the operator's commands ask of a deployment, from one line of their logs to the next. */
export interface Period {
  readonly from: number;
  until: number;
  /** The newest manifest, the command that brought it, and when. */
  readonly declared: Groups;
  readonly declaredBy: Command | null;
  readonly declaredAt: number;
  /** The last manifest whose rollout completed. */
  readonly released: Groups;
  readonly rollout: 'complete' | 'running' | 'paused' | 'halted';
  /** The commands that the rollout is running for. */
  readonly drivers: readonly Command[];
  readonly counts: Counts;
  /** Ids of the instances that are to stay stopped. */
  readonly stopped: ReadonlySet<string>;
}

const ROLLOUTS = new Set(['deploy', 'rollback', 'resume', 'resize', 'delete-deployment']);

export const isRollout = ({ type }: Command) => ROLLOUTS.has(type);

const NOTHING: Period = {
  from: -Infinity,
  until: Infinity,
  declared: new Map(),
  declaredBy: null,
  declaredAt: -Infinity,
  released: new Map(),
  rollout: 'complete',
  drivers: [],
  counts: new Map(),
  stopped: new Set(),
};

/** One deployment's periods, worked out from its commands alone. */
export class Timeline {
  readonly periods: Period[] = [{ ...NOTHING }];
  /** By revision: its groups, and their counts when a later manifest came. */
  private readonly revisions = new Map<number, { groups: Groups; counts: Counts | null }>();
  /** Revisions of the manifest that is declared now. It has several if it was deployed again after a `scale`. */
  private current: number[] = [];
  private readonly renames: [string, string][] = [];
  /** By group, the counts that a `scale` in progress may fall back to. */
  private readonly fallbacks = new Map<string, { count: Count; scale: Command }>();

  constructor(
    commands: readonly Command[],
    private readonly configAt: (time: number) => WrittenConfig,
  ) {
    const lines = commands.flatMap((command) => command.log.map((line) => ({ command, line })));
    for (const { command, line } of lines.sort((a, b) => a.line.order - b.line.order)) {
      const change = this.changeBy(command, line);
      if (!change) continue;
      const next = { ...this.last, ...change, from: line.at, until: Infinity };
      this.last.until = line.at;
      this.periods.push(next);
    }
  }

  get last() {
    return this.periods.at(-1)!;
  }

  /** Both ends count, since a journal entry may come before or after a command of the same millisecond. */
  between(from: number, until: number) {
    return this.periods.filter((period) => period.from <= until && period.until >= from);
  }

  /** The other names that `migrated_from` has ever linked to this one. */
  readonly aliasesOf = (name: string) => {
    const found = new Set([name]);
    for (const one of found)
      for (const pair of this.renames) if (pair.includes(one)) pair.forEach((it) => found.add(it));
    return [...found].slice(1);
  };

  /** The group under this name, or else under the one that it had before or after a rename. */
  groupIn(groups: Groups, name: string) {
    return groups.get(name) ?? this.aliasesOf(name).flatMap((alias) => groups.get(alias) ?? [])[0];
  }

  private changeBy(command: Command, line: Progress): Partial<Period> | null {
    const { drivers, declared, rollout } = this.last;
    const others = drivers.filter((one) => one !== command);
    const drives = others.length < drivers.length;
    switch (line.step) {
      case 'accepted':
        return this.accept(command);
      case 'revision':
        return this.declare(command, line);
      case 'failed':
        if (command.type === 'scale') return this.undoScale(command);
        if (!drives) return null;
        return { rollout: 'halted', drivers: line.rollsBack ? drivers : others };
      case 'ended':
        if (command.outcome === 'done' && this.fallbacks.get(command.group!)?.scale === command)
          this.fallbacks.delete(command.group!);
        if (!drives) return null;
        if (command.failure?.code === 'superseded' || rollout !== 'running' || this.wasOvertaken(command, line))
          return { drivers: others };
        return { rollout: 'complete', released: declared, drivers: others };
    }
  }

  /** A task that is rolling back keeps its own failure when a later command takes over. */
  private wasOvertaken(command: Command, line: Progress) {
    const newest = this.last.drivers.at(-1)!;
    return newest !== command && newest.at === line.at && command.outcome !== 'done';
  }

  private accept(command: Command): Partial<Period> | null {
    const { stopped, counts, drivers, rollout } = this.last;
    const { type, instances, group = '', count = 0 } = command;
    if (type === 'pause') return { rollout: 'paused' };
    if (type === 'stop') return { stopped: new Set([...stopped, ...instances]) };
    if (type === 'start') return { stopped: new Set([...stopped].filter((id) => !instances.includes(id))) };
    if (type === 'scale') {
      const before = counts.get(group)!;
      const earlier = this.fallbacks.get(group)?.count;
      this.fallbacks.set(group, { count: earlier ? anyOf(earlier, before) : before, scale: command });
      const unchanged = before.least <= count && count <= before.most && before.scaled !== 'yes';
      return { counts: new Map(counts).set(group, exactly(count, unchanged ? 'perhaps' : 'yes')) };
    }
    if (!isRollout(command)) return null;
    return { drivers: [...drivers, command], rollout: type === 'resume' ? 'running' : rollout };
  }

  /** A failed `scale` goes back toward the count that the group had. */
  private undoScale({ group = '' }: Command): Partial<Period> | null {
    const { counts } = this.last;
    const fallback = this.fallbacks.get(group);
    if (!fallback) return null;
    const names = [group, ...this.aliasesOf(group)];
    const undone = (name: string, count: Count) => (names.includes(name) ? anyOf(count, fallback.count) : count);
    return { counts: new Map(Array.from(counts, ([name, count]) => [name, undone(name, count)])) };
  }

  private declare(command: Command, { at, revision, restores }: Progress & { step: 'revision' }): Partial<Period> {
    const before = this.last;
    for (const number of this.current) {
      const kept = this.revisions.get(number)!;
      kept.counts = new Map(
        Array.from(before.counts, ([name, count]) => [name, anyOf(count, kept.counts?.get(name) ?? count)]),
      );
    }
    const target = restores === null ? undefined : this.revisions.get(restores)!;
    const declared = target?.groups ?? this.groupsAskedBy(command, at);
    for (const group of declared.values())
      for (const former of formerNamesOf(group)) this.renames.push([former, group.name]);
    if (JSON.stringify([...declared]) !== JSON.stringify([...before.declared])) this.current = [];
    if (!this.revisions.has(revision)) {
      this.revisions.set(revision, { groups: declared, counts: null });
      this.current.push(revision);
    }
    return {
      declared,
      declaredBy: command,
      declaredAt: at,
      rollout: 'running',
      released: command.type === 'delete-deployment' ? declared : before.released,
      counts: target
        ? countsAfterRollback(before.counts, declared, target.counts!, this.aliasesOf)
        : countsAfterDeploy(before.declared, before.counts, declared),
    };
  }

  private groupsAskedBy({ type, manifest, group = '', vmType }: Command, at: number): Groups {
    const { declared } = this.last;
    if (manifest) return groupsOf(manifest, this.configAt(at));
    if (type === 'delete-deployment') return new Map();
    if (type !== 'resize') return declared;
    const ram = ramOf(this.configAt(at), vmType);
    return new Map(declared).set(group, { ...declared.get(group)!, vm_type: vmType, ram });
  }
}
