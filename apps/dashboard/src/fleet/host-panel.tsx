import { type HostView, thousands } from '@billet/contracts';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { Drain, Uncordon } from '../actions/host-actions';
import { path } from '../api';
import { State } from '../parts/marks';
import { Table } from '../parts/table';
import { inOrder, localTime, size } from '../words';
import type { MapVm } from './colouring';
import { Bar, percent, RESOURCES, troubleOf } from './host-card';

interface Props {
  readonly host: HostView;
  readonly vms: readonly MapVm[];
  readonly inThePast: boolean;
  readonly onClose: () => void;
}

export function whyLink(deployment: string, instance: string): string {
  const [group = '', index = ''] = instance.split('/');
  return path`#/why/${deployment}/${group}/${index}`;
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
          {host.state} since {localTime(host.since)}
        </span>
        <b>{troubleOf(host)}</b>
      </p>
      <dl class="resources">
        {(['cpu', 'ram', 'disk'] as const).map((key) => {
          const amount = key === 'cpu' ? thousands : size;
          return (
            <>
              <dt>{RESOURCES[key]}</dt>
              <dd>
                <Bar share={percent(used[key], limit[key])} /> {amount(used[key])} of {amount(limit[key])}
                {limit[key] > host.capacity[key] && ` (${amount(host.capacity[key])} physical)`}
              </dd>
            </>
          );
        })}
      </dl>
      <Table
        label="VMs"
        rows={vms.toSorted((a, b) => inOrder(a.deployment, b.deployment) || inOrder(a.instance, b.instance))}
        none="It has no VMs."
        columns={[
          ['Deployment', ({ deployment }) => <a href={path`#/deployments/${deployment}`}>{deployment}</a>],
          [
            'Instance',
            ({ deployment, instance }) =>
              inThePast ? instance : <a href={whyLink(deployment, instance)}>{instance}</a>,
          ],
          ['State', ({ state }) => <State is={state} />],
          ['Image', ({ image }) => image],
        ]}
      />
    </section>
  );
}
