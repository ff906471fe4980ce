import {
  type BudgetView,
  counted,
  type Recommendation,
  type DeploymentView,
  type InstanceView,
  type Plan,
  thousands,
} from '@billet/contracts';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { path } from '../api';
import { Action } from './action';
import { PlanPreview } from './plan';

export const planned = { preview: (plan: Plan) => <PlanPreview plan={plan} />, allows: ({ fits }: Plan) => fits };

export function Scale({ of: { deployment, group, instances, stopped } }: { of: BudgetView }): VNode {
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
      <p>
        It has {counted(instances, 'instance')}
        {stopped > 0 && `, ${thousands(stopped)} of them stopped. The count includes those`}.
      </p>
      <label>
        New count
        <input type="number" min={0} value={text} onInput={({ currentTarget }) => setText(currentTarget.value)} />
      </label>
    </Action>
  );
}

export const Resize = ({ of: { deployment, group, recommended } }: { of: Recommendation }): VNode => (
  <Action
    {...planned}
    label="Resize"
    title={`Resize ${deployment}/${group}`}
    where={path`/deployments/${deployment}/groups/${group}/resize`}
    body={{ vmType: recommended }}
  >
    <p>Its VMs are replaced within its floor. Change the manifest too, or the next deploy undoes this.</p>
  </Action>
);

export const Migrate = ({ of: { deployment, group, index } }: { of: InstanceView }): VNode => (
  <Action
    {...planned}
    label="Migrate"
    title={`Migrate ${deployment}/${group}/${index}`}
    where={path`/deployments/${deployment}/groups/${group}/instances/${index}/migrate`}
    body={{}}
  >
    <p>Its VM moves to another host while it runs.</p>
  </Action>
);

export const RollBack = ({ deployment, revision }: { deployment: string; revision: number | null }): VNode => (
  <Action
    {...planned}
    label="Roll back"
    title={`Roll ${deployment} back`}
    where={path`/deployments/${deployment}/rollback`}
    body={{ revision }}
    preview={(plan) => (
      <>
        {plan.restores !== null && (
          <p>
            It returns from revision {plan.revision} to <b>revision {plan.restores}</b>, within its floors.
          </p>
        )}
        <PlanPreview plan={plan} />
      </>
    )}
  />
);

export function PauseOrResume({
  of: { name, rollout, revision, to_update: left },
}: {
  of: DeploymentView;
}): VNode | null {
  const status = `Revision ${revision} has ${counted(left, 'instance')} left to update.`;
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
      <p>{status} Its rollout goes on from where it stands.</p>
    </Action>
  ) : (
    <Action key="pause" label="Pause" title={`Pause ${name}`} where={path`/deployments/${name}/pause`} body={{}}>
      <p>{status} Replacements that are in flight finish, and no other begins until you resume. Healing goes on.</p>
    </Action>
  );
}
