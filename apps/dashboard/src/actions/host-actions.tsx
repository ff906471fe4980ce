import { counted, type DiskPolicy, type FleetPlan, thousands } from '@billet/contracts';
import { describeWay, describeWorkInProgress, escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Table } from '../parts/table';
import { Stragglers } from '../tasks';
import { Action } from './action';

const DISKS: Readonly<Record<DiskPolicy, string>> = {
  block: 'Stay, and block the drain',
  move: 'Move, with their data',
  'in-place': 'Stop, until the host is uncordoned',
};

const DrainPreview = (plan: FleetPlan): VNode => (
  <>
    <p class={plan.fits ? undefined : 'banner bad'}>
      <b>
        {counted(plan.moves.length, 'instance')} to move
        {plan.stops.length > 0 && `, ${thousands(plan.stops.length)} to stop`}.
      </b>{' '}
      {plan.fits ? 'The host ends up drained.' : 'The drain would not finish.'}
      {plan.orphaned_disks.length > 0 &&
        ` ${counted(plan.orphaned_disks.length, 'disk')} to copy, each leaving an orphan behind.`}
    </p>
    {describeWorkInProgress(plan).map((line) => (
      <p key={line}>{escapeControls(line)}</p>
    ))}
    <Stragglers of={plan.stragglers} />
    <Table label="Stops" rows={plan.stops} step={8} columns={[['Stops', ({ instance }) => instance]]} />
    <Table
      label="Moves"
      rows={plan.moves}
      step={8}
      columns={[
        ['Instance', ({ instance }) => instance],
        ['To', ({ to }) => to],
        ['How', (move) => escapeControls(describeWay(move) || 'replaced')],
      ]}
    />
  </>
);

export function Drain({ host }: { host: string }): VNode {
  const [disks, setDisks] = useState('block');
  const [live, setLive] = useState(false);
  return (
    <Action
      label="Drain"
      title={`Drain ${host}`}
      where="/drains"
      body={{ hosts: [host], disks, ...(live && { live }) }}
      preview={DrainPreview}
    >
      <label>
        Instances with disks
        <select value={disks} onChange={({ currentTarget }) => setDisks(currentTarget.value)}>
          {Object.entries(DISKS).map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      </label>
      <label>
        <input type="checkbox" checked={live} onChange={({ currentTarget }) => setLive(currentTarget.checked)} />{' '}
        Migrate VMs live, even if the cloud config has that off
      </label>
    </Action>
  );
}

export const Uncordon = ({ host }: { host: string }): VNode => (
  <Action label="Uncordon" title={`Uncordon ${host}`} where="/uncordon" body={{ hosts: [host] }}>
    <p>It takes new VMs again. A drain of it ends, and instances that were stopped in place start.</p>
  </Action>
);
