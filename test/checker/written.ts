import ms, { type StringValue } from 'ms';

/* The checker's own reading of manifests and cloud configs, from docs/manifest.md. It takes them to be valid. */

type Amount = number | string;

interface WrittenUpdate {
  readonly max_in_flight?: Amount;
  readonly min_in_service?: Amount;
  readonly min_successful_percent?: Amount;
  readonly strategy?: string;
  readonly on_failure?: string;
  readonly move_disks?: boolean;
  readonly wait_for_signal?: string | false;
  readonly canary_watch_time?: Amount;
  readonly update_watch_time?: Amount;
}

interface WrittenGroup {
  readonly name: string;
  readonly instances: number;
  readonly azs: readonly string[];
  readonly stemcell: string;
  readonly vm_type?: string;
  readonly networks: readonly { readonly name: string; readonly static_ips?: string | readonly string[] }[];
  readonly lifecycle?: string;
  readonly persistent_disk?: number;
  readonly persistent_disk_type?: string;
  readonly protect_disks?: boolean;
  readonly migrated_from?: readonly { readonly name: string }[];
  readonly affinity_groups?: readonly string[];
  readonly disruption_budget?: { readonly min_available?: Amount; readonly max_unavailable?: Amount };
  readonly heal?: boolean | string;
  readonly autoscale?: { readonly min: number; readonly max: number };
  readonly health_check?: object;
  readonly load_balancer?: { readonly port: number; readonly drain_timeout?: string };
  readonly update?: WrittenUpdate;
}

export interface WrittenManifest {
  readonly stemcells: readonly { readonly alias: string; readonly os?: string; readonly version: string | number }[];
  readonly update?: WrittenUpdate;
  readonly instance_groups: readonly WrittenGroup[];
}

type Ratios = Partial<Record<'cpu' | 'ram' | 'disk', number>>;

export interface WrittenConfig {
  readonly vm_types?: readonly { readonly name: string; readonly cloud_properties?: { readonly ram?: number } }[];
  readonly disk_types?: readonly {
    readonly name: string;
    readonly disk_size: number;
    readonly storage_pool?: string;
  }[];
  readonly aggregates?: readonly { readonly hosts: readonly string[]; readonly overcommit?: Ratios }[];
  readonly affinity_groups?: readonly { readonly name: string; readonly type: string; readonly strict?: boolean }[];
  readonly scheduler?: { readonly overcommit?: Ratios };
  readonly health?: { readonly host_timeout?: string };
  readonly quotas?: readonly { readonly deployment?: string }[];
}

/** A group as one deploy asked for it. */
export interface Group extends WrittenGroup {
  /** The manifest's settings, under the group's own. */
  readonly update: WrittenUpdate;
  /** Null where only the cluster can tell, as for `latest`. */
  readonly image: string | null;
  readonly ram: number | null;
  readonly isPooled: boolean;
}

export const ramOf = (config: WrittenConfig, vmType: string | undefined) =>
  config.vm_types?.find(({ name }) => name === vmType)?.cloud_properties?.ram ?? null;

export function groupsOf(manifest: WrittenManifest, config: WrittenConfig): Map<string, Group> {
  const services = manifest.instance_groups.filter(({ lifecycle }) => lifecycle !== 'errand');
  return new Map(
    services.map((group) => {
      const { os, version } = manifest.stemcells.find(({ alias }) => alias === group.stemcell)!;
      const image = os === undefined || String(version).endsWith('latest') ? null : `${os}/${version}`;
      const ram = 'vm_extensions' in group ? null : ramOf(config, group.vm_type);
      const type = config.disk_types?.find(({ name }) => name === group.persistent_disk_type);
      const disk = {
        persistent_disk: type?.disk_size ?? group.persistent_disk,
        isPooled: type?.storage_pool !== undefined,
      };
      return [group.name, { ...group, ...disk, update: { ...manifest.update, ...group.update }, image, ram }];
    }),
  );
}

export const durationOf = (text: string) => ms(text as StringValue);

export const hasDisk = (group: Group) => Boolean(group.persistent_disk || group.persistent_disk_type);

export const staticIpsOf = (group: Group) => group.networks.flatMap(({ static_ips: ips }) => ips ?? []);

export const formerNamesOf = (group: Group) => (group.migrated_from ?? []).map(({ name }) => name);

/** Whether a VM may be of the group's launch spec, as far as the journal shows it. */
export const matches = (group: Group, vm: { image: string; ram: number | null }) =>
  (group.image ?? vm.image) === vm.image && (group.ram ?? vm.ram) === vm.ram;

/** How long a VM may run on after it has been cleared to go. */
export const drainMsOf = ({ load_balancer: balancer }: Group) =>
  balancer ? durationOf(balancer.drain_timeout ?? '60s') : 0;

/** The least time that a new VM is given to turn healthy. */
export function bootMsOf({ update }: Group) {
  const highOf = (watch: Amount = 300_000) => Number(String(watch).split('-').at(-1));
  const signalMs = update.wait_for_signal ? durationOf(update.wait_for_signal) : Infinity;
  return Math.min(highOf(update.canary_watch_time), highOf(update.update_watch_time), signalMs);
}

const isPercentage = (amount: Amount) => String(amount).endsWith('%');

const countOf = (amount: Amount, whole: number, round: (share: number) => number) =>
  isPercentage(amount) ? round((parseFloat(String(amount)) * whole) / 100) : Number(amount);

/** The fewest healthy instances that a group which should have `wanted` may be taken down to. */
export function floorOf({ disruption_budget: budget = {}, update }: Group, wanted: number, updating: boolean) {
  const floor =
    budget.min_available !== undefined
      ? countOf(budget.min_available, wanted, Math.ceil)
      : budget.max_unavailable !== undefined
        ? wanted - countOf(budget.max_unavailable, wanted, Math.ceil)
        : wanted - countOf(update.max_in_flight ?? 1, wanted, (share) => Math.max(1, Math.floor(share)));
  const inService = updating ? countOf(update.min_in_service ?? 0, wanted, Math.ceil) : 0;
  return Math.min(wanted, Math.max(0, floor, inService));
}
