import { groupBy, type HostView, thousands, type UsageTotal } from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { request } from '../api';
import { every, streamOf } from '../changes';
import { useLive } from '../live';
import { Shown } from '../parts/states';
import { Table } from '../parts/table';
import { inOrder } from '../words';

type Resource = 'cpu' | 'ram';
interface Row {
  readonly name: string;
  readonly totals: readonly UsageTotal[];
  readonly hosts: readonly HostView[];
}

const sum = <T,>(items: readonly T[], valueOf: (item: T) => number): number =>
  items.reduce((all, one) => all + valueOf(one), 0);

/** What is used, within what is claimed, within what the hosts offer. */
function Share({ row: { totals, hosts }, resource }: { row: Row; resource: Resource }): VNode {
  const [claimed = 0, measured = 0, used = 0] = (['claimed', 'measured', 'used'] as const).map((part) =>
    sum(totals, (one) => one[resource][part]),
  );
  const offered = sum(hosts, ({ limit }) => limit[resource]);
  const whole = Math.max(1, offered, claimed);
  const words = [
    measured > 0 && `${resource === 'cpu' ? used.toFixed(1) : thousands(Math.round(used))} used`,
    `${thousands(claimed)} claimed`,
    offered > 0 && `${thousands(offered)} offered`,
    measured < claimed && `${thousands(claimed - measured)} not measured`,
  ];
  return (
    <>
      <svg class="share" viewBox="0 0 100 8" preserveAspectRatio="none" aria-hidden="true">
        <rect class="offered" width={100} height={8} />
        <rect class="claimed" width={(100 * claimed) / whole} height={8} />
        <rect class="used" width={(100 * used) / whole} height={8} />
      </svg>
      {words.filter(Boolean).join(' · ')}
    </>
  );
}

const Shares = ({ by, rows }: { by: string; rows: Row[] }): VNode => (
  <Table
    label={`Use by ${by.toLowerCase()}`}
    rows={rows.sort((a, b) => inOrder(a.name, b.name))}
    columns={[
      [by, ({ name }) => escapeControls(name)],
      ['vCPU', (row) => <Share row={row} resource="cpu" />],
      ['RAM MiB', (row) => <Share row={row} resource="ram" />],
    ]}
    none="Nothing is claimed."
  />
);

export function Totals({ seesHosts }: { seesHosts: boolean }): VNode {
  const live = useLive<UsageTotal[]>('/usage/totals?limit=100000', every(5000));
  const hostsPath = '/hosts?limit=100000';
  const hosts = useLive<HostView[]>(hostsPath, streamOf(null), async () => (seesHosts ? request(hostsPath) : []));
  const hostsIn = groupBy(hosts.data?.filter(({ state }) => state === 'up') ?? [], ({ az }) => az);
  return (
    <section class="card">
      <h2>Claimed and used</h2>
      <Shown live={live}>
        {(all) => {
          const [zones, teams] = [groupBy(all, ({ az }) => az), groupBy(all, ({ team }) => team ?? 'no team')];
          const zoneRow = (name: string): Row => ({
            name,
            totals: zones.get(name) ?? [],
            hosts: hostsIn.get(name) ?? [],
          });
          return (
            <>
              <Shares by="Zone" rows={Array.from(new Set([...zones.keys(), ...hostsIn.keys()]), zoneRow)} />
              {all.some(({ team }) => team !== null) && (
                <Shares by="Team" rows={Array.from(teams, ([name, totals]) => ({ name, totals, hosts: [] }))} />
              )}
            </>
          );
        }}
      </Shown>
    </section>
  );
}
