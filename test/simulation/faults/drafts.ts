import { group, manifestOf } from '../../support/fixtures';
import type { Operation } from './operations';
import { type DeploymentName, DEPLOYMENTS } from './site';

/* An operator's manifest, and the edits that are made to it between deploys. */

interface DraftGroup {
  readonly name: string;
  readonly instances: number;
  readonly azs: readonly string[];
  /** Which of the deployment's two runs of static IPs it has. */
  readonly addresses?: 0 | 1;
  readonly persistent_disk?: number;
  readonly pooled?: boolean;
  readonly snapshots?: object;
  readonly protect_disks?: boolean;
  readonly health_check?: object;
  readonly load_balancer?: object;
  readonly migrated_from?: readonly { readonly name: string }[];
  readonly update?: { readonly strategy?: string };
}

export interface Draft {
  readonly version: string;
  readonly groups: readonly DraftGroup[];
}

/** `group` counts round the groups that the manifest has by then. */
export type Edit =
  | { readonly edit: 'image'; readonly version: string }
  | { readonly edit: 'set'; readonly group: number; readonly fields: object }
  | { readonly edit: 'set update'; readonly group: number; readonly fields: object }
  | {
      readonly edit: 'add group' | 'remove group' | 'rename' | 'rename with migrated_from' | 'pass static IPs on';
      readonly group: number;
    };

export const FIRST_DRAFT: Draft = { version: '1', groups: [{ name: 'web', instances: 3, azs: ['z1', 'z2'] }] };

const NAMES = ['web', 'db', 'api'];

export const pick = <T>(items: readonly T[], n: number): T | undefined => items[n % items.length];

export function edited(draft: Draft, change: Edit): Draft {
  if (change.edit === 'image') return { ...draft, version: change.version };
  const { groups } = draft;
  const chosen = pick(groups, change.group)!;
  const name = NAMES.find((one) => !groups.some((other) => other.name === one))!;
  const added = groups.length < 2 ? [...groups, { name, instances: 2, azs: ['z1'] }] : groups;
  const changing = (fields: Partial<DraftGroup>) => ({
    ...draft,
    groups: groups.map((one) => (one === chosen ? { ...one, ...fields } : one)),
  });
  switch (change.edit) {
    case 'set':
      return changing(change.fields);
    case 'set update':
      return changing({ update: { ...chosen.update, ...change.fields } });
    case 'add group':
      return { ...draft, groups: added };
    case 'remove group':
      return groups.length > 1 ? { ...draft, groups: groups.filter((one) => one !== chosen) } : draft;
    case 'rename':
      return changing({ name, migrated_from: undefined });
    case 'rename with migrated_from':
      return changing({ name, migrated_from: [{ name: chosen.name }] });
    case 'pass static IPs on': {
      if (groups.every(({ addresses }) => addresses === undefined)) return changing({ addresses: 0 });
      const passed = added.map((one, i) => ({ ...one, addresses: added[1 - i]!.addresses }));
      return { ...draft, groups: passed };
    }
  }
}

const mayBeBlueGreen = ({ addresses, persistent_disk: disk }: DraftGroup) => addresses === undefined && !disk;

export function manifestFrom(name: DeploymentName, { version, groups }: Draft) {
  const written = groups.map((one) => {
    const { addresses, migrated_from: former, update, pooled, snapshots, ...fields } = one;
    const size = one.persistent_disk;
    const first = 10 + 20 * DEPLOYMENTS.indexOf(name) + 10 * (addresses ?? 0);
    const ips = Array.from({ length: one.instances }, (_, i) => `10.9.0.${first + i}`);
    return group({
      ...fields,
      ...(size && { snapshots }),
      ...(size && pooled && { persistent_disk: undefined, persistent_disk_type: `pooled-${size}` }),
      update: mayBeBlueGreen(one) ? update : { ...update, strategy: undefined },
      migrated_from: former?.filter((it) => !groups.some((other) => other.name === it.name)),
      ...(addresses !== undefined && { networks: [{ name: 'wide', static_ips: ips }] }),
    });
  });
  return manifestOf(written, { name, version });
}

/** What a deploy of `after` over `before` amounts to. */
export function operationsBetween(before: Draft, after: Draft): Operation[] {
  const namesake = ({ name }: DraftGroup, { groups }: Draft) => groups.find((one) => one.name === name);
  const losesGroup = before.groups.some((one) => !namesake(one, after));
  return after.groups.flatMap((one) => {
    const old = namesake(one, before);
    const holder = before.groups.find(({ addresses }) => addresses !== undefined && addresses === one.addresses);
    const isMigrated = one.migrated_from?.some(({ name }) => before.groups.some((it) => it.name === name));
    const changes = (key: keyof DraftGroup) => old && JSON.stringify(old[key]) !== JSON.stringify(one[key]);
    const found: [Operation, unknown][] = [
      ['blue/green', one.update?.strategy === 'blue-green' && mayBeBlueGreen(one) && before.version !== after.version],
      ['rename', !old && losesGroup && !isMigrated],
      ['migrated_from', !old && isMigrated],
      ['static IPs change hands', holder && holder.name !== one.name && !isMigrated],
      ['changed check', changes('health_check')],
      ['changed balancer', changes('load_balancer')],
      ['protect_disks', one.protect_disks && one.persistent_disk],
    ];
    return found.flatMap(([operation, holds]) => (holds ? operation : []));
  });
}
