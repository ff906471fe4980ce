import type { CloudConfig } from '@billet/contracts';
import { cloudConfigFile } from './cloud-config/cloud-config-file';
import type { Document } from './document/document';
import { parseYaml } from './document/parse';
import { child, type Node, textOf } from './document/tree';

/* A file's changes, with only what is known to be harmless shown. Everything else is masked, changed or not. */

/** What a diff may show of a value. True: all of it. A map: only these keys. A list passes its rule on to its items. */
type Shown = boolean | { readonly [key: string]: Shown };

const all = (...keys: string[]): Record<string, true> => Object.fromEntries(keys.map((key) => [key, true]));

const JOB = all('name', 'release');

const MANIFEST: Shown = {
  ...all('name', 'stemcells', 'update', 'features', 'manifest_version'),
  releases: all('name', 'version', 'sha1'),
  variables: all('name', 'type'),
  addons: { name: true, jobs: JOB },
  instance_groups: {
    ...all('name', 'lifecycle', 'instances', 'azs', 'vm_type', 'vm_resources', 'vm_extensions', 'stemcell', 'networks'),
    ...all(
      'persistent_disk',
      'persistent_disk_type',
      'protect_disks',
      'live_migration',
      'watchdog',
      'migrated_from',
      'update',
      'health_check',
      'ports',
      'stop_timeout',
    ),
    ...all('load_balancer', 'drain_hook', 'affinity_groups', 'disruption_budget', 'surge', 'heal', 'autoscale'),
    ...all('ingress', 'snapshots', 'snapshot_hook'),
    jobs: JOB,
  },
};

const MASK = '<redacted>';

const under = (shown: Shown, key: string): Shown =>
  typeof shown === 'boolean' ? shown : Object.hasOwn(shown, key) && (shown[key] ?? false);

function same(a: Node, b: Node): boolean {
  if (a.kind === 'scalar') return b.kind === 'scalar' && (a.value === null ? b.value === null : a.text === b.text);
  if (a.kind === 'list')
    return (
      b.kind === 'list' && a.items.length === b.items.length && a.items.every((item, i) => same(item, b.items[i] ?? a))
    );
  return (
    b.kind === 'map' &&
    a.entries.size === b.entries.size &&
    [...a.entries].every(([key, { node }]) => b.entries.has(key) && same(node, child(b, key) ?? a))
  );
}

/** A list's items by name. Null unless each has a name of its own. */
function named(node: Node | undefined): Map<string, Node> | null {
  if (node?.kind !== 'list') return node ? null : new Map();
  const key = ['name', 'alias', 'deployment', 'team', 'range'].find((one) =>
    node.items.every((item) => textOf(child(item, one)) !== undefined),
  );
  const items = new Map(node.items.map((item) => [`${key ?? ''}: ${textOf(child(item, key ?? '')) ?? ''}`, item]));
  return key !== undefined && items.size === node.items.length ? items : null;
}

function inline(node: Node, shown: Shown): string {
  if (shown === false) return MASK;
  if (node.kind === 'list') return `[${node.items.map((item) => inline(item, shown)).join(', ')}]`;
  if (node.kind === 'scalar') return shown === true ? node.text.replaceAll('\n', '\\n') : MASK;
  return `{${Array.from(node.entries, ([key, entry]) => `${key}: ${inline(entry.node, under(shown, key))}`).join(', ')}}`;
}

const keysOf = (node: Node | undefined): string[] => (node?.kind === 'map' ? [...node.entries.keys()] : []);

function mapLines(
  before: Node | undefined,
  after: Node | undefined,
  shown: Shown,
  indent: string,
  skip?: string,
): string[] {
  return [...new Set([...keysOf(after), ...keysOf(before)])]
    .filter((key) => key !== skip)
    .flatMap((key) => entryLines(key, child(before, key), child(after, key), under(shown, key), indent));
}

const signOf = (before: Node | undefined, after: Node | undefined): string => (!before ? '+ ' : !after ? '- ' : '  ');

function entryLines(
  key: string,
  before: Node | undefined,
  after: Node | undefined,
  shown: Shown,
  indent: string,
): string[] {
  if (before && after && same(before, after)) return [];
  const heading = `${signOf(before, after)}${indent}${key}:`;
  const maps = [before, after].every((node) => !node || node.kind === 'map');
  // In a masked map, a change is traced to its key. A masked map that is wholly new or gone takes one line.
  if (maps && (shown !== false || (before && after)))
    return [heading, ...mapLines(before, after, shown, `${indent}  `)];
  const [was, is] = [named(before), named(after)];
  const items = was && is && shown !== false ? [...new Set([...is.keys(), ...was.keys()])] : [];
  const lines = items.flatMap((item) => {
    const [old, now] = [was?.get(item), is?.get(item)];
    if (old && now && same(old, now)) return [];
    return [
      `${signOf(old, now)}${indent}- ${item}`,
      ...mapLines(old, now, shown, `${indent}  `, item.split(':', 1)[0]),
    ];
  });
  if (lines.length > 0) return [heading, ...lines];
  if (items.length > 0)
    return [
      heading,
      `- ${indent}  # in the order ${[...(was?.keys() ?? [])].join(', ')}`,
      `+ ${indent}  # in the order ${items.join(', ')}`,
    ];
  return [
    ...(before ? [`- ${indent}${key}: ${inline(before, shown)}`] : []),
    ...(after ? [`+ ${indent}${key}: ${inline(after, shown)}`] : []),
  ];
}

const stored = (text: string | null): Node | undefined =>
  text === null ? undefined : parseYaml({ name: 'the deployed manifest', text }, Infinity);

/** Each line starts with `+ `, `- ` or two spaces. */
export const manifestDiff = (deployed: string | null, { root }: Document): string[] =>
  mapLines(stored(deployed), root, MANIFEST, '');

export const storedDiff = (before: string | null, after: string | null): string[] =>
  mapLines(stored(before), stored(after), MANIFEST, '');

export const cloudConfigDiff = (before: CloudConfig | null, after: CloudConfig): string[] =>
  mapLines(stored(before && cloudConfigFile(before)), stored(cloudConfigFile(after)), true, '');
