import type { Command } from '../evidence';
import { groupedBy, type History, overlaps } from '../history';
import { isRollout } from '../timeline';

/* Promises 6 and 10, about what becomes of a command. */

/** A command that is done has left each of its groups with the instances that it asked for. */
function missingInstances(history: History, command: Command): string[] {
  const { id, deployment, endedAt, type, group } = command;
  const periods = history.timelineOf(command).between(command.at + 1, endedAt);
  if (periods.some(({ counts }) => counts !== periods[0]!.counts) || periods.length === 0) return [];
  // A scale cannot do its part of a rollout that is held up.
  if (type === 'scale' && periods.some(({ rollout }) => rollout !== 'complete')) return [];
  const listed = history.evidence.listings.filter(
    (one) => one.deployment === deployment && one.names[0]!.since <= endedAt && one.removedAt >= endedAt,
  );
  return [...periods[0]!.counts].flatMap(([name, { least }]) => {
    const has = listed.filter((one) =>
      [endedAt - 1, endedAt].some((at) => history.groupAt(one.id, at) === name),
    ).length;
    return has < least && (type !== 'scale' || name === group)
      ? `${type} ${id} is done, and ${deployment}/${name} has ${has} instances, not ${least}`
      : [];
  });
}

export function mishandledCommands(history: History): string[] {
  const { commands, acknowledged } = history.evidence;
  const accepted = groupedBy(commands, ({ id }) => id);
  return [
    ...[...new Set([...acknowledged, ...accepted.keys()])]
      .filter((id) => accepted.get(id)?.length !== 1)
      .map((id) => `command ${id} was applied ${accepted.get(id)?.length ?? 0} times`),
    ...commands
      .filter((one) => one.outcome === 'done' && (isRollout(one) || one.type === 'scale'))
      .flatMap((command) => missingInstances(history, command)),
  ];
}

/** What happens while a command has the deployment to itself is that command's doing. */
function aloneUntil(history: History, command: Command) {
  const others = history.commands.filter(
    (one) =>
      one !== command &&
      (command.deployment === null ||
        one.deployment === command.deployment ||
        one.type === 'drain' ||
        one.type === 'consolidate') &&
      overlaps(one, command.at, command.endedAt),
  );
  const failedAt = command.log.find(({ step }) => step === 'failed')?.at ?? Infinity;
  return Math.min(command.endedAt + 1, failedAt, ...others.map(({ at }) => at));
}

export function unconfirmedWork(history: History): string[] {
  return history.commands.flatMap((command) => {
    const { confirmed, deployment, at, type, id } = command;
    if (!confirmed) return [];
    const until = aloneUntil(history, command);
    const during = (time: number) => at <= time && time < until;
    const removed = history.evidence.listings.filter(
      (one) => one.deployment === deployment && during(one.removedAt) && history.bootsOf(one.id).length > 0,
    );
    const stopped = history.boots.filter(
      (boot) =>
        (deployment === null ? command.hosts?.includes(boot.host) : boot.deployment === deployment) &&
        boot.healthy.length === 1 &&
        boot.healthy[0]!.endedBy === 'stop' &&
        boot.healthy[0]!.from < history.seenBefore(at, boot.host) &&
        during(boot.endedAt) &&
        !history.disturbed(boot.time, boot.endedAt, ({ host }) => host === boot.host),
    );
    const orphans = removed.flatMap((one) => {
      const last = history.bootsOf(one.id).at(-1)!;
      const isShown = confirmed.orphans.includes(last.disk ?? '');
      // An earlier command's removal may have waited for this host.
      const wasDelayed =
        history.disturbed(at, at, ({ host }) => host === last.host) &&
        !history.declaredIn(history.timelineOf(last).between(at - 1, at - 1)[0]!, last);
      return last.disk !== null && last.time < at && !isShown && !wasDelayed && last.endedAt >= at ? last.disk : [];
    });
    return [
      ...(stopped.length > confirmed.stops
        ? [`stopped ${stopped.length} VMs, and its plan showed ${confirmed.stops}`]
        : []),
      ...orphans.map((disk) => `orphaned ${disk}, which its plan did not show`),
    ].map((excess) => `${type} ${id} ${excess}`);
  });
}
