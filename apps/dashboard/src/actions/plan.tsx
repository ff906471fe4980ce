import { counted, groupBy, type Plan, type PlanStep, thousands } from '@billet/contracts';
import { inert, REASONS } from '@billet/narration';
import type { VNode } from 'preact';
import { FailureReport } from '../parts/failure';
import { Table } from '../parts/table';
import { Diff } from '../parts/text';
import { size } from '../words';

const place = (where: PlanStep['to']): string => where?.host ?? where?.az ?? '';

export function PlanPreview({ plan }: { plan: Plan }): VNode {
  const { diff, notes, steps, groups, peak } = plan;
  if (!plan.fits) return <FailureReport text={plan.error ?? ''} failure={plan.failure} />;
  const counts = Array.from(
    groupBy(steps, ({ action }) => action),
    ([action, { length }]) => `${thousands(length)} to ${action}`,
  );
  const touched = new Set(steps.map(({ instance }) => instance.split('/')[0]));
  return (
    <>
      <p>
        <b>{counts.join(', ') || 'No VM changes'}.</b> At most {counted(peak.vms, 'VM')} at once, with {size(peak.ram)}{' '}
        of RAM.
      </p>
      {notes.length > 0 && <p class="lines">{inert(notes.join('\n'))}</p>}
      {plan.orphaned_disks.map(({ id, instance, host }) => (
        <p key={id} class="banner bad">
          Disk {id} of {instance}, on {host}, will be orphaned. It is kept, and no VM will have its data.
        </p>
      ))}
      {diff.length > 0 && <Diff lines={diff} />}
      <Table
        label="Healthy instances"
        rows={groups.filter(({ name }) => touched.has(name))}
        columns={[
          ['Group', ({ name }) => name],
          ['Healthy now', (group) => group.healthy_before],
          ['Lowest on the way', (group) => group.lowest_healthy],
          ['At the end', (group) => group.healthy_after],
          ['Floor', ({ floor }) => floor],
        ]}
      />
      <Table
        label="Steps"
        rows={steps}
        step={6}
        columns={[
          ['Step', ({ action }) => action],
          ['Instance', ({ instance }) => instance],
          ['From', ({ from }) => place(from)],
          ['To', ({ to }) => place(to)],
          ['Why', ({ why }) => REASONS[why]],
        ]}
      />
    </>
  );
}
