import { type GroupSpec, LIMITS } from '@billet/contracts';
import { z } from 'zod';
import { typed } from '../document/parse';
import { rangeField } from '../cloud-config/ranges';
import {
  amount,
  cores,
  data,
  duration,
  field,
  flag,
  integer,
  label,
  list,
  listOrOne,
  maybe,
  mebibytes,
  name,
  oneOf,
  or,
  percentage,
  port,
  text,
  watchTime,
} from '../schema/fields';
import { outlined, outlineOf } from '../schema/outlines';
import { section } from '../schema/sections';
import { ingressRuleSchema } from './ingress';

/** `false` lets one group do without the signal that the manifest's `update` asks for. */
const signalTime = field('a time with its unit, such as 5m, from 100ms to 24h, or false', (value) =>
  typed(value.trim()) === false ? null : duration(100).safeParse(value).data,
);

const update = maybe(
  section(
    {
      canaries: maybe(amount(0)),
      max_in_flight: maybe(
        amount(1, 'With none in flight no update could ever begin. To hold one, use "billet pause"'),
      ),
      canary_watch_time: maybe(watchTime),
      update_watch_time: maybe(watchTime),
      serial: maybe(flag),
      min_in_service: maybe(amount(0)),
      move_disks: maybe(flag),
      strategy: maybe(oneOf(['rolling', 'blue-green'])),
      wait_for_signal: maybe(signalTime),
      min_successful_percent: maybe(percentage),
      on_failure: maybe(oneOf(['rollback', 'pause'])),
    },
    { under: 'update', ignored: ['vm_strategy', 'initial_deploy_az_update_strategy'] },
  ),
);

const urlPath = field('a path that starts with / and has no spaces', (path) =>
  /^\/[!-~]*$/.test(path) ? path : undefined,
);

const http = section({ port, path: or(urlPath, '/') });

export const CHECK_DEFAULTS = {
  interval: 5000,
  timeout: 2000,
  unhealthy_threshold: 3,
  healthy_threshold: 1,
  grace_period: 0,
};

const healthCheck = section({
  http: maybe(http),
  tcp: maybe(section({ port })),
  interval: or(duration(100), CHECK_DEFAULTS.interval),
  timeout: or(duration(100), CHECK_DEFAULTS.timeout),
  unhealthy_threshold: or(integer(1, 100), CHECK_DEFAULTS.unhealthy_threshold),
  healthy_threshold: or(integer(1, 100), CHECK_DEFAULTS.healthy_threshold),
  grace_period: or(duration(0), CHECK_DEFAULTS.grace_period),
});

const loadBalancer = section({
  name,
  port,
  drain_timeout: or(duration(0), 60_000),
  drain_delay: or(duration(0), 0),
  from: maybe(listOrOne(rangeField)),
});

const heal = field('true, false or after-fence', (value): GroupSpec['heal'] | undefined => {
  const meaning = typed(value.trim());
  return meaning === 'after-fence'
    ? meaning
    : typeof meaning === 'boolean'
      ? meaning
        ? 'always'
        : 'never'
      : undefined;
});

const service = section(
  {
    name,
    lifecycle: maybe(oneOf(['service', 'errand'])),
    instances: integer(0, LIMITS.instancesPerDeployment),
    azs: listOrOne(label),
    vm_type: maybe(label),
    vm_resources: maybe(section({ cpu: cores, ram: mebibytes(1), ephemeral_disk_size: mebibytes(1) })),
    vm_extensions: or(listOrOne(label), []),
    stemcell: label,
    networks: list(
      section(
        { name: label, static_ips: maybe(listOrOne(rangeField)) },
        { under: 'instance_groups.networks', ignored: ['default', 'nic_group'] },
      ),
    ),
    persistent_disk: maybe(mebibytes(0)),
    persistent_disk_type: maybe(label),
    migrated_from: or(list(section({ name, az: or(label, null) })), []),
    update,
    jobs: or(data, []),
    user_data: or(text, ''),
    health_check: maybe(healthCheck),
    load_balancer: maybe(loadBalancer),
    drain_hook: maybe(section({ http, timeout: or(duration(100), 300_000) })),
    ports: or(listOrOne(port), []),
    stop_timeout: or(duration(100), 30_000),
    affinity_groups: or(listOrOne(label), []),
    disruption_budget: maybe(section({ min_available: maybe(amount(0)), max_unavailable: maybe(amount(0)) })),
    surge: or(flag, false),
    protect_disks: or(flag, false),
    snapshots: maybe(
      section({ every: maybe(duration(1000)), keep: maybe(integer(1, 10_000)), before_update: or(flag, false) }),
    ),
    snapshot_hook: maybe(section({ http, timeout: or(duration(100), 10_000) })),
    live_migration: maybe(flag),
    watchdog: or(flag, false),
    ingress: maybe(list(ingressRuleSchema)),
    autoscale: maybe(
      section({
        min: integer(1, LIMITS.instancesPerDeployment),
        max: integer(1, LIMITS.instancesPerDeployment),
        target_cpu: maybe(percentage),
        target_ram: maybe(percentage),
        shrink_after: or(duration(1000), 300_000),
      }),
    ),
    heal: or(heal, 'always' as const),
  },
  { under: 'instance_groups', ignored: ['env', 'properties', 'tags'], inert: ['persistent_disks'] },
);
export type WrittenGroup = z.infer<typeof service>;

const head = section({ name, lifecycle: maybe(oneOf(['service', 'errand'])) }, { ignored: 'any' });

/** An errand is never started, so nothing but its name has to be right. */
const group = z.unknown().transform((value, context): WrittenGroup | { name: string; errand: true } => {
  const { data: start } = head.safeParse(value);
  if (start?.lifecycle === 'errand') return { name: start.name, errand: true };
  const result = service.safeParse(value);
  for (const { path, message } of result.error?.issues ?? []) context.addIssue({ code: 'custom', path, message });
  return result.success ? result.data : z.NEVER;
});
outlined(group, {
  if: { properties: { lifecycle: { const: 'errand' } }, required: ['lifecycle'] },
  else: outlineOf(service),
});

export const manifestFileSchema = section(
  {
    name,
    stemcells: list(section({ alias: label, os: maybe(label), name: maybe(label), version: label })),
    update,
    instance_groups: list(group),
  },
  {
    ignored: [
      'releases',
      'variables',
      'addons',
      'features',
      'tags',
      'properties',
      'director_uuid',
      'manifest_version',
      'exported_from',
    ],
  },
);
export type WrittenManifest = z.infer<typeof manifestFileSchema>;
