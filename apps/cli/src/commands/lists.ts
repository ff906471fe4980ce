import { search } from '@billet/client';
import { type Forward, imageName, LIMITS, thousands } from '@billet/contracts';
import { describeBar, describeDiskPlace, describePoolUse, describeHostState, describeUse } from '@billet/narration';
import type { Column } from '../output';
import type { Session } from '../session';
import { parseTime } from '../time';
import { warnOfHealing } from './healing';

export const portsText = ({ forwards }: { forwards: readonly Forward[] }): string =>
  forwards.map(({ guest, address, port }) => `${address}:${port}->${guest}`).join(' ');

const whose = (session: Session): Column<{ deployment: string }>[] =>
  session.anyDeployment === null ? [['Deployment', (row) => row.deployment]] : [];

/** Leaves out the columns that no row has anything in. */
const filled = <Row>(rows: readonly Row[], columns: readonly Column<Row>[]): Column<Row>[] =>
  columns.filter(([, cell]) => rows.some((row) => (cell(row) ?? '') !== ''));

export async function deployments(session: Session): Promise<void> {
  const rows = await session.ask('deployments', {});
  session.out.list(
    rows,
    [
      ['Name', (row) => row.name],
      ...filled(rows, [['Team', (row) => row.team ?? null]]),
      ['Revision', (row) => (row.unreadable ? null : row.revision)],
      ['Running', (row) => (row.unreadable ? null : `${row.running}/${row.instances}`)],
      ['Rollout', (row) => (row.unreadable ? 'unknown' : row.rollout)],
      ['To update', (row) => (row.unreadable ? null : row.to_update)],
      ['Images', (row) => row.images.join(' ')],
      ['Tasks in progress', (row) => row.tasks.join(' ')],
    ],
    'No deployments.',
  );
  for (const { unreadable } of rows) if (unreadable) session.out.complain(`Warning: ${unreadable}`);
}

export async function instances(session: Session, { at }: { at?: string }): Promise<void> {
  const query = { deployment: session.anyDeployment, at: at === undefined ? null : parseTime(at, Date.now()) };
  const rows = await session.ask('instances', query, 120_000);
  session.out.list(
    rows,
    filled(rows, [
      ...whose(session),
      ['Instance', (row) => row.name],
      ['Index', (row) => row.index],
      ['State', (row) => row.state],
      ['Zone', (row) => row.az],
      ['Host', (row) => row.host],
      ['IPs', (row) => row.ips.join(' ')],
      ['Image', (row) => row.image],
      ['Disk', (row) => row.disk],
      ['Ports', portsText],
      ['Detail', (row) => row.detail],
    ]),
    'No instances.',
  );
  // Healing may be why instances stay unhealthy. If no scheduler answers, the list is still shown.
  const unwell =
    at === undefined && rows.some(({ state }) => state === 'unknown' || state === 'failing' || state === 'failed');
  const healing = unwell ? await session.ask('healing', {}, 2000).catch(() => null) : null;
  if (healing) warnOfHealing(session.out, healing);
}

export async function vms(session: Session): Promise<void> {
  const rows = await session.ask('vms', { deployment: session.anyDeployment });
  session.out.list(
    rows,
    filled(rows, [
      ...whose(session),
      ['VM', (row) => row.id],
      ['Instance', (row) => `${row.instance.split('/')[0] ?? ''}/${row.index}`],
      ['State', (row) => row.state],
      ['Zone', (row) => row.az],
      ['Host', (row) => row.host],
      ['Type', (row) => row.vm_type],
      ['vCPU', (row) => row.cpu],
      ['RAM MiB', (row) => thousands(row.ram)],
      ['IPs', (row) => row.ips.join(' ')],
      ['Image', (row) => row.image],
      ['Ports', portsText],
    ]),
    'No VMs.',
  );
}

export async function hosts(session: Session): Promise<void> {
  const rows = await session.ask('hosts', {});
  session.out.list(
    rows,
    filled(rows, [
      ['Host', (row) => row.name],
      ['Zone', (row) => row.az],
      ['State', describeHostState],
      ['Driver', (row) => row.accelerator],
      ['VMs', (row) => row.vms],
      ['vCPU', (row) => describeUse(row, 'cpu')],
      ['RAM MiB', (row) => describeUse(row, 'ram')],
      ['Disk MiB', (row) => describeUse(row, 'disk')],
      ['Aggregates', (row) => row.aggregates.join(' ')],
      [
        'Note',
        (row) =>
          row.bar
            ? `it ${describeBar(row.bar)}`
            : row.failing_creates
              ? 'ranked last: it lately failed to create a VM'
              : null,
      ],
    ]),
    'No hosts. Start an agent with "billet serve compute-agent".',
  );
  warnOfHealing(session.out, await session.ask('healing', {}));
}

export async function images(session: Session): Promise<void> {
  const rows = (await session.ask('catalog', {})).images.map(({ virtualSize, ...image }) => ({
    name: imageName(image),
    ...image,
    virtual_size: virtualSize,
  }));
  session.out.list(
    rows,
    [
      ['OS', (row) => row.os],
      ['Version', (row) => row.version],
      ['Format', (row) => row.format],
      ['Architecture', (row) => row.architecture],
      ['Disk MiB', (row) => thousands(row.virtual_size)],
      ['SHA-256', (row) => row.sha256],
    ],
    'No images. Add one with "billet upload-image".',
  );
}

export async function disks(session: Session, { orphaned }: { orphaned?: boolean }): Promise<void> {
  const only = session.anyDeployment;
  const rows = (await session.ask('disks', {})).filter(
    (disk) => (!orphaned || disk.orphaned_at !== null) && (only === null || disk.deployment === only),
  );
  session.out.list(
    rows,
    [
      ['Disk', (row) => row.id],
      ['MiB', (row) => thousands(row.size)],
      ...whose(session),
      ['Instance', (row) => row.instance],
      ['Zone', (row) => row.az],
      ['Host', (row) => `${describeDiskPlace(row)}${row.lost ? ' (lost)' : ''}`],
      ['Orphaned', (row) => row.orphaned_at],
    ],
    orphaned ? 'No orphaned disks.' : 'No disks.',
  );
}

export async function pools(session: Session): Promise<void> {
  const rows = await session.ask('pools', {});
  session.out.list(
    rows,
    filled(rows, [
      ['Pool', (row) => row.name],
      ['In Ceph', (row) => row.pool],
      ['Zones', (row) => row.azs.join(' ')],
      ['Hosts', (row) => row.hosts],
      ['Claimed', describePoolUse],
      ['Note', (row) => row.error],
    ]),
    'No storage pools. The cloud config names them under storage_pools.',
  );
}

export async function find(session: Session, text: string): Promise<void> {
  const rows = await search((await session.client()).bus, text);
  session.out.list(
    rows,
    filled(rows, [
      ['Kind', (row) => row.kind],
      ['Deployment', (row) => row.deployment],
      ['Name', (row) => row.name],
      ['Host', (row) => row.host],
      ['Found by', (row) => row.matched],
      ['Detail', (row) => row.detail],
    ]),
    'Nothing has that in its name.',
  );
  if (rows.length === LIMITS.matches) session.out.complain(`These are the best ${LIMITS.matches}. There may be more.`);
}
