import { counted, groupBy, type Plan, type PlanStep, thousands } from '@billet/contracts';
import { REASONS } from '@billet/narration';
import type { Output } from './output';

const place = (where: PlanStep['to']): string =>
  where ? [where.az, where.host].filter((part) => part !== null).join('/') : '';

function whereOf({ action, instance, from, to }: PlanStep): string {
  if (!from || !to) return place(from ?? to);
  const origin = from.instance === instance ? place(from) : `${from.instance} in ${place(from)}`;
  return action === 'replace' && (to.host === null || to.host === from.host) ? origin : `${origin} -> ${place(to)}`;
}

function showSteps(out: Output, { steps, groups, peak }: Plan): void {
  out.table(
    steps,
    [
      ['Step', ({ action }) => action],
      ['Instance', ({ instance }) => instance],
      ['Where', whereOf],
      ['Why', ({ why, changes }) => [REASONS[why], changes.join(', ')].filter((part) => part !== '').join(': ')],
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

export function showPlan(out: Output, plan: Plan): void {
  const { deployment, revision, diff, notes, steps, fits } = plan;
  out.say(`Plan for ${deployment}${revision === 0 ? '' : `, from revision ${revision}`}`, 'bold');
  if (diff.length > 0) {
    const lines = diff.map((line) =>
      out.paint(line, line.startsWith('+') ? 'green' : line.startsWith('-') ? 'red' : 'plain'),
    );
    out.stream.write(`\n${lines.join('\n')}\n`);
  }
  if (notes.length > 0) out.say(`\n${notes.join('\n')}`);
  out.say();
  if (!fits) return out.say('This deploy cannot be carried out.', 'red');
  if (steps.length > 0) showSteps(out, plan);
  for (const { id, size, host, instance } of plan.orphaned_disks) {
    out.say(
      `!! DISK WILL BE ORPHANED: ${id} of ${instance}, ${thousands(size)} MiB on ${host}. It is kept, and no VM will have its data.`,
      'red',
    );
  }
  const counts = Array.from(
    groupBy(steps, ({ action }) => action),
    ([action, { length }]) => `${thousands(length)} to ${action}`,
  );
  out.say(counts.length > 0 ? `${counts.join(', ')}.` : 'No VM changes.', 'bold');
}
