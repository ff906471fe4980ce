import { counted, type Plan, type PlanStep } from '@billet/contracts';
import {
  describeCounts,
  describeDiskPlace,
  describeIgnoredOrphans,
  describeReason,
  describeSideEffects,
  describeWorkInProgress,
  escapeControls,
} from '@billet/narration';
import type { VNode } from 'preact';
import { FailureReport } from '../parts/failure';
import { Table } from '../parts/table';
import { Diff } from '../parts/text';
import { size } from '../words';

const place = (where: PlanStep['to']): string => where?.host ?? where?.az ?? '';

const WARNINGS_SHOWN = 4;

function Warnings({ lines }: { lines: readonly string[] }): VNode | null {
  if (lines.length === 0) return null;
  const rest = lines.slice(WARNINGS_SHOWN);
  return (
    <div class="banner bad lines">
      {escapeControls(lines.slice(0, WARNINGS_SHOWN).join('\n'))}
      {rest.length > 0 && (
        <details>
          <summary>{counted(rest.length, 'more disk')}</summary>
          {escapeControls(rest.join('\n'))}
        </details>
      )}
    </div>
  );
}

export function PlanPreview({ plan }: { plan: Plan }): VNode {
  const { diff, steps, groups, peak } = plan;
  if (!plan.fits) return <FailureReport text={plan.error ?? ''} failure={plan.failure} plan={plan} />;
  const notes = [...plan.notes, ...describeWorkInProgress(plan), ...describeSideEffects(plan)];
  const touched = new Set(steps.map(({ instance }) => instance.split('/')[0]));
  return (
    <>
      <p>
        <b>{describeCounts(plan)}.</b> At most {counted(peak.vms, 'VM')} at once, with {size(peak.ram)} of RAM.
      </p>
      {notes.length > 0 && <p class="lines">{escapeControls(notes.join('\n'))}</p>}
      <Warnings
        lines={plan.orphaned_disks.map(
          (disk) =>
            `Disk ${disk.id} of ${disk.instance}, on ${describeDiskPlace(disk)}, will be orphaned. It is kept, and no VM will have its data.`,
        )}
      />
      <Warnings lines={describeIgnoredOrphans(plan)} />
      <Warnings lines={plan.loss_warning === undefined ? [] : [plan.loss_warning]} />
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
          ['Why', (step) => escapeControls(describeReason(step))],
        ]}
      />
    </>
  );
}
