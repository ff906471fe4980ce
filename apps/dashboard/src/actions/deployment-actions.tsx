import { counted, type DeploymentView, type Plan } from '@billet/contracts';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { path } from '../api';
import { Action } from './action';
import { PlanPreview } from './plan';

const planned = { preview: (plan: Plan) => <PlanPreview plan={plan} />, allows: ({ fits }: Plan) => fits };

export function Scale({ deployment, group, wanted }: { deployment: string; group: string; wanted: number }): VNode {
  const [text, setText] = useState('');
  return (
    <Action
      {...planned}
      label="Scale"
      onOpen={() => setText('')}
      title={`Scale ${deployment}/${group}`}
      where={path`/deployments/${deployment}/groups/${group}/scale`}
      body={/^\d+$/.test(text) ? { count: Number(text) } : null}
    >
      <p>It is to have {counted(wanted, 'instance')} running now. The count includes those that are stopped.</p>
      <label>
        New count
        <input type="number" min={0} value={text} onInput={({ currentTarget }) => setText(currentTarget.value)} />
      </label>
    </Action>
  );
}

export const RollBack = ({ deployment, revision }: { deployment: string; revision: number | null }): VNode => (
  <Action
    {...planned}
    label="Roll back"
    title={`Roll ${deployment} back`}
    where={path`/deployments/${deployment}/rollback`}
    body={{ revision }}
  >
    <p>
      It returns to {revision === null ? 'the last revision that succeeded before this one' : `revision ${revision}`},
      within its floors.
    </p>
  </Action>
);

export function PauseOrResume({
  of: { name, rollout, revision, running, instances },
}: {
  of: DeploymentView;
}): VNode | null {
  const standing = `Revision ${revision} has ${running} of ${counted(instances, 'instance')} running.`;
  if (rollout === 'complete') return null;
  return rollout === 'paused' || rollout === 'halted' ? (
    <Action
      {...planned}
      allows={({ outcome }) => outcome !== 'refused'}
      key="resume"
      label="Resume"
      title={`Resume ${name}`}
      where={path`/deployments/${name}/resume`}
      body={{}}
    >
      <p>{standing} Its rollout goes on from where it stands.</p>
    </Action>
  ) : (
    <Action key="pause" label="Pause" title={`Pause ${name}`} where={path`/deployments/${name}/pause`} body={{}}>
      <p>{standing} Replacements that are in flight finish, and no other begins until you resume. Healing goes on.</p>
    </Action>
  );
}
