import { ansibleInventory, PLAN_MS } from '@billet/client';
import { firstFew, type Recommendation, thousands } from '@billet/contracts';
import {
  describeAftermath,
  describeAmount,
  describeHistory,
  describeLoss,
  describeRate,
  describeStayingDown,
} from '@billet/narration';
import { UsageError } from '../options';
import { checkedName, type Session } from '../session';
import { parseDuration } from '../time';

interface LossFlags {
  readonly loseHost?: string;
  readonly loseZone?: string;
  readonly loseAnyHost?: boolean;
}

export async function whatIf(session: Session, { loseHost, loseZone: zone, loseAnyHost }: LossFlags): Promise<void> {
  const { out } = session;
  if ([loseHost, zone, loseAnyHost].filter((one) => one !== undefined).length !== 1)
    throw new UsageError('Give one of --lose-host, --lose-zone and --lose-any-host.');
  const host = loseHost === undefined ? undefined : checkedName(loseHost, 'host');
  const loss = await session.ask('whatIf', { host, zone }, PLAN_MS);
  out.result(loss, () => {
    out.say(describeLoss(loss), loss.recovers ? 'green' : 'red');
    if (loss.groups.length > 0) {
      out.say();
      out.table(
        loss.groups,
        [
          ['Group', (row) => `${row.deployment}/${row.group}`],
          ['Wanted', (row) => row.wanted],
          ['Floor', (row) => row.floor],
          ['Healthy', (row) => row.healthy_before],
          ['Lowest', (row) => `${row.lowest_healthy}${row.under_floor ? ', under its floor' : ''}`],
          ['After healing', (row) => row.healthy_after],
        ],
        '',
      );
    }
    for (const paragraph of [...loss.groups.flatMap(describeStayingDown), ...describeAftermath(loss)])
      out.say(`\n${paragraph}`);
  });
  if (!loss.recovers) process.exitCode = 1;
}

const share = (percent: number | null, of: string): string | null =>
  percent === null ? null : `${Math.round(percent)}% of ${of}`;
const filled = (used: number | null, size: number | null): string | null =>
  used === null || size === null ? null : `${thousands(used)}/${thousands(size)}`;
const rate = (bytes: number | null): string | null => (bytes === null ? null : describeRate(bytes));

export async function usage(session: Session): Promise<void> {
  session.out.list(
    await session.ask('usage', { deployment: session.anyDeployment }),
    [
      ['Instance', (row) => `${row.deployment}/${row.group}/${row.index}`],
      ['Host', (row) => row.host],
      ['CPU', (row) => share(row.cpu_percent, String(row.cpu))],
      ['RAM MiB', (row) => share(row.ram_percent, thousands(row.ram))],
      ['Root MiB', (row) => filled(row.root_used, row.root_size)],
      ['Disk MiB', (row) => filled(row.disk_used, row.disk_size)],
      ['Read', (row) => rate(row.read_bytes_per_second)],
      ['Written', (row) => rate(row.written_bytes_per_second)],
      ['Received', (row) => rate(row.received_bytes_per_second)],
      ['Sent', (row) => rate(row.sent_bytes_per_second)],
    ],
    'No readings. A running VM has one within ten seconds, and a simulated one only after "billet simulate load".',
  );
}

const labelOf = ({ deployment, group }: Recommendation): string => `${deployment}/${group}`;

export async function recommend(session: Session, { minHistory }: { minHistory: string }): Promise<void> {
  const { out } = session;
  const minHistoryMs = /^0[a-z]*$/.test(minHistory) ? 0 : parseDuration(minHistory);
  const all = await session.ask('recommendations', { deployment: session.anyDeployment, minHistoryMs });
  const having = (verdict: Recommendation['verdict']): Recommendation[] => all.filter((one) => one.verdict === verdict);
  const [changes, young] = [having('change'), having('too-little-history')];
  out.list(
    changes,
    [
      ['Group', labelOf],
      ['VM type', (row) => row.vm_type],
      ['Recommended', (row) => row.recommended],
      ['Each VM needs', (row) => row.needs && describeAmount(row.needs)],
      ['Frees', (row) => describeAmount(row.frees)],
      ['History', (row) => describeHistory(row.history_ms)],
    ],
    young.length > 0 ? 'No recommendation so far.' : 'No group should change its VM type.',
  );
  const [first] = changes;
  if (first) out.say(`To apply one: billet -d ${first.deployment} resize ${first.group} ${first.recommended ?? ''}`);
  for (const one of having('no-type-fits'))
    out.say(
      `No VM type is large enough for ${labelOf(one)}, which needs ${describeAmount(one.needs ?? one.frees)}.`,
      'yellow',
    );
  const histories = young.map((one) => `${labelOf(one)} (${describeHistory(one.history_ms)})`);
  if (young.length > 0) out.say(`Too little history, under --min-history ${minHistory}: ${firstFew(histories, 10)}.`);
}

/** It always writes JSON, and takes the flags that Ansible gives an inventory script. */
export async function inventory(session: Session, { host }: { host?: string }): Promise<void> {
  const all = ansibleInventory(await session.ask('instances', { deployment: session.anyDeployment }));
  const { hostvars } = all._meta;
  const value = host === undefined ? all : Object.hasOwn(hostvars, host) ? hostvars[host] : {};
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}
