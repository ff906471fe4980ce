import { counted, groupBy, type HostView } from '@billet/contracts';
import { percent } from '@billet/narration';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { inOrder } from '../words';
import type { Colouring, MapVm } from './colouring';
import { HostCard } from './host-card';

interface Props {
  readonly hosts: readonly HostView[];
  readonly vms: ReadonlyMap<string, readonly MapVm[]>;
  readonly by: Colouring;
  readonly chosen: string | null;
  readonly onChoose: (host: string) => void;
}

const cardOf = ({ target }: Event): HTMLElement | null => (target as HTMLElement).closest('.host');

function moveFocus(event: KeyboardEvent): void {
  const card = cardOf(event);
  if (!card?.parentElement) return;
  const cards = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>('.host')];
  const at = cards.indexOf(card);
  const across = getComputedStyle(card.parentElement).gridTemplateColumns.split(' ').length;
  const row = Math.min(across, card.parentElement.childElementCount);
  const steps = new Map(
    Object.entries({
      ArrowRight: 1,
      ArrowLeft: -1,
      ArrowDown: row,
      ArrowUp: -row,
      Home: -at,
      End: cards.length - 1 - at,
    }),
  );
  const step = steps.get(event.key);
  if (step === undefined) return;
  event.preventDefault();
  cards[at + step]?.focus();
}

function useOf(hosts: readonly HostView[], resource: 'cpu' | 'ram'): number {
  const sum = (field: 'used' | 'limit'): number => hosts.reduce((total, host) => total + host[field][resource], 0);
  return percent(sum('used'), sum('limit'));
}

export function FleetMapView({ hosts, vms, by, chosen, onChoose }: Props): VNode {
  const [focused, setFocused] = useState<string>();
  const zones = [...groupBy(hosts, ({ az }) => az)].sort(([a], [b]) => inOrder(a, b));
  const current = hosts.find(({ name }) => name === focused) ?? zones[0]?.[1][0];
  return (
    <div
      class="zones"
      onKeyDown={moveFocus}
      onFocusIn={(event) => setFocused(cardOf(event)?.dataset.host)}
      onClick={(event) => {
        const host = cardOf(event)?.dataset.host;
        if (host !== undefined) onChoose(host);
      }}
    >
      {zones.map(([zone, members]) => (
        <section key={zone} class="card">
          <h2>
            Zone {zone}{' '}
            <span class="quiet">
              {counted(members.length, 'host')} ·{' '}
              {counted(
                members.reduce((sum, { name }) => sum + (vms.get(name)?.length ?? 0), 0),
                'VM',
              )}{' '}
              · CPU {useOf(members, 'cpu')}% · RAM {useOf(members, 'ram')}%
            </span>
          </h2>
          <div class="hosts">
            {members.map((host) => (
              <HostCard
                key={host.name}
                host={host}
                vms={vms.get(host.name) ?? []}
                by={by}
                chosen={host.name === chosen}
                current={host === current}
              />
            ))}
          </div>
        </section>
      ))}
    </div>
  );
}
