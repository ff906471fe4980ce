import { type HostView, thousands } from '@billet/contracts';
import { describeBar, describeHostState, escapeControls, describeUse, percent } from '@billet/narration';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { Drain, Uncordon } from '../actions/host-actions';
import { path, withQuery } from '../api';
import { instanceLink } from '../location';
import { State } from '../parts/marks';
import { Table } from '../parts/table';
import { inOrder, localTime } from '../words';
import type { MapVm } from './colouring';
import { Bar, RESOURCES } from './host-card';

interface Props {
  readonly host: HostView;
  readonly vms: readonly MapVm[];
  readonly inThePast: boolean;
  readonly onClose: () => void;
}

export function HostPanel({ host, vms, inThePast, onClose }: Props): VNode {
  const { name, used, limit } = host;
  const panel = useRef<HTMLElement>(null);
  useEffect(() => panel.current?.focus({ preventScroll: true }), []);
  const close = (): void => {
    document.querySelector<HTMLElement>('.host[aria-pressed=true]')?.focus();
    onClose();
  };
  return (
    <section
      ref={panel}
      class="card panel"
      aria-label={`Host ${name}`}
      tabIndex={-1}
      onKeyDown={({ key, target }) => key === 'Escape' && !(target as HTMLElement).closest('dialog') && close()}
    >
      <header>
        <h2>{name}</h2>
        {!inThePast && host.maintenance !== 'draining' && host.maintenance !== 'drained' && <Drain host={name} />}
        {!inThePast && host.maintenance && <Uncordon host={name} />}
        <button onClick={close}>Close</button>
      </header>
      <p class="facts">
        <span>zone {host.az}</span>
        <span>
          <b>{describeHostState(host)}</b> ({host.state} since {localTime(host.since)})
        </span>
        {host.bar && <b>it {escapeControls(describeBar(host.bar))}</b>}
        {host.failing_creates && <b>failing creates</b>}
        <a href={withQuery('#/events', { host: name })}>its events</a>
      </p>
      <dl class="resources">
        {(['cpu', 'ram', 'disk'] as const).map((key) => (
          <>
            <dt>{RESOURCES[key]}</dt>
            <dd>
              <Bar share={percent(used[key], limit[key])} /> {describeUse(host, key)}
              {limit[key] > host.capacity[key] && `, ${thousands(host.capacity[key])} physical`}
            </dd>
          </>
        ))}
      </dl>
      <Table
        label="VMs"
        rows={vms.toSorted((a, b) => inOrder(a.deployment, b.deployment) || inOrder(a.instance, b.instance))}
        none="It has no VMs."
        columns={[
          ['Deployment', ({ deployment }) => <a href={path`#/deployments/${deployment}`}>{deployment}</a>],
          ['Instance', ({ deployment, instance }) => <a href={instanceLink(deployment, instance)}>{instance}</a>],
          ['State', ({ state }) => <State is={state} />],
          ['Image', ({ image }) => image],
        ]}
      />
    </section>
  );
}
