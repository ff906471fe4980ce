import { counted, type HostView } from '@billet/contracts';
import { describeHostState, percent } from '@billet/narration';
import { Component, type VNode } from 'preact';
import { Cell } from '../parts/marks';
import { type Colouring, COLOURINGS, type MapVm, markOf } from './colouring';

export const RESOURCES = { cpu: 'vCPU', ram: 'RAM MiB', disk: 'Disk MiB' } as const;

export const Bar = ({ share }: { share: number }): VNode => (
  <span class="bar" role="img" aria-label={`${share}%`}>
    <span style={{ width: `${Math.min(100, share)}%` }} />
  </span>
);

export function troubleOf(host: HostView): string | null {
  if (host.state === 'up' && !host.fate) return host.maintenance ?? (host.failing_creates ? 'failing creates' : null);
  return describeHostState(host);
}

interface Props {
  readonly host: HostView;
  readonly vms: readonly MapVm[];
  readonly by: Colouring;
  readonly chosen: boolean;
  /** Whether this is the one card that Tab stops at. The arrow keys reach the rest. */
  readonly current: boolean;
}

const looksOf = ({ host, vms, by, chosen, current }: Props): string =>
  JSON.stringify([troubleOf(host), host.used, host.limit, by, chosen, current, vms.map((vm) => vm[COLOURINGS[by]])]);

/** Of a thousand cards, only those that look different are drawn again. */
export class HostCard extends Component<Props> {
  private looks = '';

  override shouldComponentUpdate(next: Props): boolean {
    return looksOf(next) !== this.looks;
  }

  render(props: Props): VNode {
    const { host, vms, by, chosen, current } = props;
    this.looks = looksOf(props);
    const trouble = troubleOf(host);
    const [cpu, ram] = [percent(host.used.cpu, host.limit.cpu), percent(host.used.ram, host.limit.ram)];
    const unwell = by === 'health' ? vms.filter(({ state }) => state !== 'running').length : 0;
    return (
      <button
        class={`host ${host.alarm ? 'silent' : trouble ? 'away' : ''}`}
        data-host={host.name}
        aria-pressed={chosen}
        tabIndex={current ? 0 : -1}
      >
        <span class="name">
          <b>{host.name}</b> {trouble && <em>{trouble}</em>}
        </span>
        <span class="unseen">{`${counted(vms.length, 'VM')}${unwell > 0 ? `, ${unwell} not running` : ''}`}</span>
        <span class="cells">
          {vms.map((vm) => (
            <Cell mark={markOf(by, vm[COLOURINGS[by]])} />
          ))}
        </span>
        <span class="use">
          CPU <Bar share={cpu} /> RAM <Bar share={ram} />
        </span>
      </button>
    );
  }
}
