import { type CloudConfigPlan, counted, type FleetPlan, type Plan, type PlanStep, thousands } from '@billet/contracts';
import {
  describeCounts,
  describeDisk,
  describeIgnoredOrphans,
  describeReason,
  describeSideEffects,
  describeStraggler,
  describeWay,
  describeWorkInProgress,
} from '@billet/narration';
import type { Output } from './output';

const place = (where: PlanStep['to']): string =>
  where ? [where.az, where.host].filter((part) => part !== null).join('/') : '';

function whereOf({ action, instance, from, to }: PlanStep): string {
  if (!from || !to) return place(from ?? to);
  const origin = from.instance === instance ? place(from) : `${from.instance} in ${place(from)}`;
  return (action === 'replace' || action === 'start' || action === 'restart' || action === 'grow') &&
    (to.host === null || to.host === from.host)
    ? origin
    : `${origin} -> ${place(to)}`;
}

function showSteps(out: Output, { steps, groups, peak }: Plan): void {
  out.table(
    steps,
    [
      ['Step', ({ action }) => action],
      ['Instance', ({ instance }) => instance],
      ['Where', whereOf],
      ['Why', describeReason],
    ],
    '',
  );
  out.say();
  const touched = new Set(
    steps.flatMap(({ instance, from }) => [instance, from?.instance ?? instance].map((label) => label.split('/')[0])),
  );
  out.table(
    groups.filter(({ name }) => touched.has(name)),
    [
      ['Group', ({ name }) => name],
      ['Healthy now', (group) => group.healthy_before],
      ['Lowest on the way', (group) => group.lowest_healthy],
      ['At the end', (group) => group.healthy_after],
      ['Floor', ({ floor }) => floor],
    ],
    '',
  );
  out.say();
  out.say(
    `Peak room: ${counted(peak.vms, 'VM')}, ${thousands(peak.cpu)} vCPU, ${thousands(peak.ram)} MiB of RAM, ${thousands(peak.disk)} MiB of disk.`,
  );
}

export function showDiff(out: Output, diff: readonly string[]): void {
  const lines = diff.map((line) =>
    out.paint(line, line.startsWith('+') ? 'green' : line.startsWith('-') ? 'red' : 'plain'),
  );
  out.stream.write(`${lines.join('\n')}\n`);
}

export function showPlan(out: Output, plan: Plan): void {
  const { deployment, revision, restores, command, diff, steps, outcome, fits } = plan;
  const back = restores === null ? '' : ` back to revision ${restores}`;
  const notes = [...plan.notes, ...describeWorkInProgress(plan)];
  out.say(`Plan for ${deployment}${revision === 0 ? '' : `, from revision ${revision}`}${back}`, 'bold');
  if (diff.length > 0) {
    out.say();
    showDiff(out, diff);
  }
  if (notes.length > 0) out.say(`\n${notes.join('\n')}`);
  out.say();
  if (!fits) {
    // A deploy that does not fit is never begun. Any other command gets as far as its plan shows.
    const begins = outcome !== 'refused' && command !== 'deploy' && command !== 'resize';
    out.say(`This ${command} ${begins ? 'would not finish' : 'cannot be carried out'}.`, 'red');
    if (!begins) return;
    out.say();
  }
  if (steps.length > 0) showSteps(out, plan);
  for (const line of describeSideEffects(plan)) out.say(line);
  for (const disk of plan.orphaned_disks)
    out.say(`!! DISK WILL BE ORPHANED: ${describeDisk(disk)}. It is kept, and no VM will have its data.`, 'red');
  for (const line of describeIgnoredOrphans(plan)) out.say(`!! EMPTY DISK: ${line}`, 'red');
  if (plan.loss_warning !== undefined) out.say(`Warning: ${plan.loss_warning}`, 'yellow');
  out.say(`${describeCounts(plan)}.`, 'bold');
}

export function showMoves(out: Output, moves: FleetPlan['moves']): void {
  out.table(
    moves,
    [
      ['Instance', (row) => row.instance],
      ['From', (row) => row.from],
      ['To', (row) => row.to],
      ...(moves.some((row) => describeWay(row) !== '') ? [['How', describeWay] as const] : []),
    ],
    'No instance moves.',
  );
}

export function showFleetPlan(out: Output, command: 'drain' | 'forget-host' | 'delete-disk', plan: FleetPlan): void {
  const { hosts, fits, moves, stops, stragglers } = plan;
  if (command !== 'delete-disk') {
    for (const line of describeWorkInProgress(plan)) out.say(`${line}\n`);
    showMoves(out, moves);
  }
  const stopping = new Set(stops.map(({ instance }) => instance));
  for (const { instance, host, cannot_migrate: why } of stops)
    out.say(
      `${instance} on ${host} ${command === 'drain' ? 'stops' : 'is given up, and gets no new VM'}${why === undefined ? '' : `, since it cannot migrate: ${why}`}.`,
      'yellow',
    );
  for (const one of stragglers.filter(({ instance }) => !stopping.has(instance)))
    out.say(`\n${describeStraggler(one)}`, one.state === 'resting' ? 'plain' : 'red');
  for (const disk of plan.orphaned_disks) out.say(`Copied, and left behind as an orphan: ${describeDisk(disk)}.`);
  for (const disk of plan.lost_disks)
    out.say(`!! DISK WILL BE ${command === 'delete-disk' ? 'DELETED' : 'LOST'}: ${describeDisk(disk)}.`, 'red');
  if (command === 'drain')
    out.say(`\nThe drain of ${counted(hosts.length, 'host')} would ${fits ? '' : 'not '}finish.`, 'bold');
  else if (!fits) out.say('It would wait for a host that has stopped answering.', 'red');
}

export function showCloudConfigPlan(out: Output, { fits, diff, reaches }: CloudConfigPlan): void {
  if (diff.length === 0) return out.say('The cloud config does not change.');
  showDiff(out, diff);
  if (!fits) return;
  out.say();
  out.table(
    reaches,
    [
      ['Deployment', (row) => row.deployment],
      ['Group', (row) => row.group],
      ['What it means', (row) => row.text],
    ],
    'It reaches no deployment.',
  );
}
