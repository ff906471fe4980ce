import type { HostView, Loss } from '@billet/contracts';
import { describeAftermath, describeLoss, describeStayingDown, escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { withQuery } from '../api';
import { every, streamOf } from '../changes';
import { useLive } from '../live';
import { choose, useChoices } from '../location';
import { Loading, Shown } from '../parts/states';
import { Table } from '../parts/table';
import { inOrder } from '../words';

const Answer = ({ loss }: { loss: Loss }): VNode => (
  <>
    <p class={loss.recovers ? 'banner' : 'banner bad'} role="status">
      {describeLoss(loss)}
    </p>
    <Table
      label="Groups that are hit"
      rows={loss.groups}
      columns={[
        ['Group', ({ deployment, group }) => `${deployment}/${group}`],
        ['Wanted', ({ wanted }) => wanted],
        ['Floor', ({ floor }) => floor],
        ['Lowest', (one) => `${one.lowest_healthy}${one.under_floor ? ', under its floor' : ''}`],
        ['After healing', (one) => one.healthy_after],
      ]}
    />
    {[...describeAftermath(loss), ...loss.groups.flatMap(describeStayingDown).slice(0, 25)].map((text) => (
      <p key={text} class="lines">
        {escapeControls(text)}
      </p>
    ))}
  </>
);

export function WhatIf(): VNode {
  const { lose } = useChoices('lose');
  const [, kind, name = ''] = /^(host|zone) (.+)$/.exec(lose) ?? [];
  const where = withQuery('/what-if', kind === undefined ? {} : { [kind]: name });
  // A rehearsal is too costly to repeat at each event.
  const live = useLive<Loss>(where, every(60_000));
  const hosts = useLive<HostView[]>('/hosts?limit=100000', streamOf(null)).data ?? [];
  const zones = [...new Set(hosts.map(({ az }) => `zone ${az}`))].sort(inOrder);
  return (
    <section class="card">
      <header>
        <h2>What if</h2>
        <select
          aria-label="What is lost"
          value={lose}
          onChange={({ currentTarget }) => choose({ lose: currentTarget.value })}
        >
          <option value="">Lose the worst host</option>
          {[...zones, ...hosts.map((host) => `host ${host.name}`)].map((one) => (
            <option key={one} value={one}>
              Lose {escapeControls(one)}
            </option>
          ))}
        </select>
      </header>
      <Shown live={live}>
        {(loss) => (live.of === where ? <Answer loss={loss} /> : <Loading what="Rehearsing" />)}
      </Shown>
    </section>
  );
}
