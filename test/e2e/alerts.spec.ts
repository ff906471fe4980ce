import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { Billet } from '../support/billet';
import { ALERT_RULES } from '../support/prometheus';

const rules = parse(readFileSync(ALERT_RULES, 'utf8')).groups[0].rules.filter(({ alert }) => alert);
const WEB = 'deployment="shop",group="web"';
const DB = 'deployment="shop",group="db",index="0"';

/** For each alert, an hour of series under which it fires, and others, near to them, under which it does not. */
const CASES: Record<string, { labels?: object; fires: object; quiet: object[] }> = {
  BilletGroupUnderFloor: {
    labels: { deployment: 'shop', group: 'web' },
    fires: {
      [`billet_group_floor{${WEB}}`]: '3x60',
      [`billet_group_healthy{${WEB}}`]: '2x60',
      [`billet_group_growing{${WEB}}`]: '0x60',
    },
    quiet: [{ [`billet_group_growing{${WEB}}`]: '1x60' }, { [`billet_group_healthy{${WEB}}`]: '3x57 2x2' }],
  },
  BilletRolloutStuck: {
    labels: { deployment: 'shop' },
    fires: { 'billet_rollout_remaining{deployment="shop",state="rolling"}': '4x60' },
    quiet: ['70-1x60', '_x50 4x10', '4x50 stale'].map((values) => ({
      'billet_rollout_remaining{deployment="shop",state="rolling"}': values,
    })),
  },
  BilletRolloutHalted: {
    labels: { deployment: 'shop' },
    fires: { 'billet_rollout_remaining{deployment="shop",state="halted"}': '4x60' },
    quiet: [
      {
        'billet_rollout_remaining{deployment="shop",state="halted"}': '_',
        'billet_rollout_remaining{deployment="shop",state="paused"}': '4x60',
      },
    ],
  },
  BilletDrainStuck: {
    labels: { task: 't1' },
    fires: { 'billet_drain_remaining{task="t1"}': '2x60' },
    quiet: [{ 'billet_drain_remaining{task="t1"}': '3x45 2x14' }],
  },
  BilletHostLost: {
    labels: { host: 'h1', az: 'z1' },
    fires: { 'billet_host_alarm{host="h1",az="z1"}': '0x59 1' },
    quiet: [{ 'billet_host_alarm{host="h1",az="z1"}': '1x59 0' }],
  },
  BilletDiskFilling: {
    labels: { deployment: 'shop', group: 'db', index: '0' },
    fires: { [`billet_vm_disk_size_bytes{${DB}}`]: '1000x60', [`billet_vm_disk_used_bytes{${DB}}`]: '600+1x60' },
    quiet: ['840x60', '100+1x60'].map((values) => ({ [`billet_vm_disk_used_bytes{${DB}}`]: values })),
  },
  BilletPoolFilling: {
    labels: { pool: 'ceph' },
    fires: { 'billet_pool_limit_bytes{pool="ceph"}': '100x60', 'billet_pool_claimed_bytes{pool="ceph"}': '91x60' },
    quiet: [{ 'billet_pool_claimed_bytes{pool="ceph"}': '89x60' }],
  },
  BilletHostDiskFull: {
    labels: { host: 'h1' },
    fires: { 'billet_host_disk_full{host="h1"}': '1x60' },
    quiet: [{ 'billet_host_disk_full{host="h1"}': '0x60' }],
  },
  BilletSnapshotsFailing: {
    labels: { deployment: 'shop' },
    fires: { 'billet_snapshot_failures{deployment="shop"}': '2x60' },
    quiet: [{ 'billet_snapshot_failures{deployment="shop"}': '1x60' }],
  },
  BilletNoRoomToLoseHost: {
    fires: { billet_hosts_without_spare_room: '1x60' },
    quiet: [{ billet_hosts_without_spare_room: '0x50 1x9' }],
  },
  BilletCertificateEnding: {
    labels: { certificate: 'api' },
    fires: { 'billet_certificate_expiry_timestamp_seconds{certificate="api"}': `${29 * 86400}x60` },
    quiet: [{ 'billet_certificate_expiry_timestamp_seconds{certificate="api"}': `${31 * 86400}x60` }],
  },
  BilletServiceMissing: {
    labels: { service: 'scheduler' },
    fires: { 'billet_info{service="conductor"}': '1x60', 'billet_info{service="scheduler"}': '1x40' },
    quiet: [{ 'billet_info{service="scheduler"}': '1x60' }],
  },
};

it.each(rules)(
  'promtool sees $alert fire and stay quiet, and the manual says what to do',
  ({ alert, labels: own, annotations }) => {
    const { labels = {}, fires, quiet } = CASES[alert]!;
    const summary = annotations.summary.replace(/\{\{ \$labels\.(\w+) \}\}/g, (_, name) => labels[name] ?? 'missing');
    const testOf = (series: object, alerts: object[]) => ({
      interval: '1m',
      input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
      alert_rule_test: [{ eval_time: '60m', alertname: alert, exp_alerts: alerts }],
    });
    const firing = { exp_labels: { ...labels, ...own }, exp_annotations: { ...annotations, summary } };
    const tests = [testOf(fires, [firing]), ...quiet.map((changed) => testOf({ ...fires, ...changed }, []))];
    const files = new Billet();
    const { status, stdout, stderr } = spawnSync(
      'promtool',
      ['test', 'rules', files.write({ rule_files: [ALERT_RULES], tests })],
      { cwd: files.folder, encoding: 'utf8' },
    );
    files.removeFolder();
    expect({ status, said: status === 0 ? '' : stdout + stderr }).toEqual({ status: 0, said: '' });
    expect(annotations.runbook).toBe(`docs/alerts.md#${alert.toLowerCase()}`);
    expect(readFileSync('docs/alerts.md', 'utf8')).toContain(`### ${alert}\n`);
  },
);
