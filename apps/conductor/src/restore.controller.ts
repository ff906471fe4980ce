import { type Bus, Unanswered } from '@billet/bus';
import {
  byName,
  confirmationFor,
  type Difference,
  type DiskRef,
  type Effect,
  groupBy,
  type Inventory,
  isoTime,
  type Notice,
  type Query,
  Refused,
  type RestoreView,
  unconfirmed,
} from '@billet/contracts';
import {
  adopt,
  adoptionsFor,
  claimFor,
  clearingOrders,
  emptyDeployment,
  followMigrations,
  heldBy,
  isInTheWay,
  labelOf,
  ordersToRemove,
  vmDifferences,
} from '@billet/deployment';
import { describeDifference } from '@billet/narration';
import { BUS, Freeze, OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import pLimit from 'p-limit';
import { Deployments, newId } from './deployments';

const ROLL_CALL_MS = 1000;
const ANSWER_MS = 10_000;
const CEPH_MS = 120_000;
const MOST_TRIES = 3;

const onHost = (kind: Difference['kind'], host: string, more: Partial<Difference> = {}): Difference => ({
  kind,
  host,
  deployment: null,
  id: null,
  instance: null,
  ...more,
});

const effectsOf = (differences: readonly Difference[]): Effect[] =>
  differences.filter(isInTheWay).map(({ id }) => ({ kind: 'stop-vm', subject: id ?? '' }));

interface Comparison {
  readonly differences: Difference[];
  /** The orders that remove what is in the way. */
  readonly clearing: Notice[];
  /** The claims of the VMs that are adopted. */
  readonly claims: Query<'settleRestore'>['claims'];
  /** The disks of the VMs that have migrated or are adopted, and what stores those moves. */
  readonly movedDisks: Set<string>;
  readonly storeMoves: (() => Promise<unknown>)[];
}

/** Compares the hosts with a restored store, and ends its freeze. */
@Controller()
export class RestoreController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(Freeze) private readonly freeze: Freeze,
  ) {}

  @OnQuery('restore')
  async status({ compare }: Query<'restore'>): Promise<RestoreView> {
    await this.freeze.look();
    return this.view(this.freeze.restoreState.frozen && compare ? (await this.compare()).differences : []);
  }

  /**
   * Confirms a restore. The VMs in the way go before anything starts, so that no address or disk is ever on two VMs.
   */
  @OnQuery('confirmRestore')
  async confirm({ epoch, actor, confirmation }: Query<'confirmRestore'>): Promise<RestoreView> {
    await this.freeze.look();
    if (epoch !== this.freeze.restoreState.epoch) throw new Refused('That is not the epoch of the last restore.');
    if (!this.freeze.restoreState.frozen) return this.view([]);
    const { differences, clearing, found, storeMoves, claims, answering } = await this.compare();
    if (confirmation !== undefined && unconfirmed(effectsOf(differences), confirmation).length > 0)
      throw new Refused(
        'The hosts have VMs in the way that were not shown. Those still run, and the cluster is still frozen. Run "billet confirm-restore" again to see them.',
      );
    for (const notice of clearing) this.bus.publish(notice);
    const inTheWay = differences.filter(isInTheWay);
    if (inTheWay.length > 0) return this.view(inTheWay);
    // The claims go first. If the rest is cut short, the next try finds the same VMs, and their claims there.
    await this.bus.ask('settleRestore', { claims, answering }, CEPH_MS);
    for (const store of storeMoves) await store();
    await this.freeze.thaw(actor, found);
    return this.view([]);
  }

  private view(differences: readonly Difference[]): RestoreView {
    const { epoch, frozen, backupAt } = this.freeze.restoreState;
    return {
      epoch,
      frozen,
      backup_at: backupAt === null ? null : isoTime(backupAt),
      differences: differences.map((one) => ({ ...one, text: describeDifference(one) })),
      confirmation: confirmationFor(effectsOf(differences)),
    };
  }

  private async compare(): Promise<Comparison & { found: DiskRef[] } & Pick<Query<'settleRestore'>, 'answering'>> {
    const { bus } = this;
    const [hosts, disks, answers] = await Promise.all([
      bus.ask('hosts', {}),
      bus.ask('disks', {}),
      bus.rollCall(false, ROLL_CALL_MS),
    ]);
    const known = new Set(hosts.map(({ name }) => name));
    const names = [...new Set([...known, ...answers.flatMap((one) => one.hosts)])];
    const answered = await pLimit(200).map(names, (host) =>
      bus.ask('inventory', { host }, ANSWER_MS).catch((error: unknown) => {
        if (error instanceof Unanswered) return null;
        throw error;
      }),
    );
    const inventories = new Map(names.flatMap((host, at) => (answered[at] ? [[host, answered[at]] as const] : [])));
    const vms = await this.compareVms(inventories, known);
    const pooled = await this.pooledDisks(inventories, known);
    const lacks = ({ host, id, pool }: Omit<DiskRef, 'size'>): boolean =>
      !vms.movedDisks.has(id) &&
      ((pool === undefined ? inventories.get(host)?.disks : pooled.get(pool))?.every((disk) => disk.id !== id) ??
        false);
    // A second copy of a disk that is where it should be is what a migration has yet to remove.
    const accountedFor = new Set([...vms.movedDisks, ...disks.filter((disk) => !lacks(disk)).map(({ id }) => id)]);
    const local = [...inventories].flatMap(([host, { disks: there }]) => there.map((disk) => ({ ...disk, host })));
    const found = [...local, ...[...pooled.values()].flat()].filter(({ id }) => !accountedFor.has(id));
    const answering = Array.from(inventories, ([host, { ceph }]) => ({ host, addresses: ceph?.addresses ?? [] }));
    const differences = [
      ...names.flatMap((host) => (inventories.has(host) ? [] : onHost('silent-host', host))),
      ...names.flatMap((host) => (known.has(host) ? [] : onHost('unknown-host', host))),
      ...disks.flatMap(({ host, id, pool, deployment, instance }) =>
        lacks({ host, id, pool }) ? onHost('missing-disk', host, { id, deployment, instance }) : [],
      ),
      ...found.map(({ host, id }) => onHost('unknown-disk', host, { id })),
      ...vms.differences,
    ];
    return { ...vms, differences: differences.sort((a, b) => byName(a.host, b.host)), found, answering };
  }

  /** By pool, its disks. A pool that no host can list, as when they are barred, is left out. */
  private async pooledDisks(
    inventories: ReadonlyMap<string, Inventory>,
    known: ReadonlySet<string>,
  ): Promise<Map<string, DiskRef[]>> {
    const pooled = new Map<string, DiskRef[]>();
    const hosts = [...inventories]
      .flatMap(([host, { ceph }]) => (ceph && known.has(host) ? host : []))
      .slice(0, MOST_TRIES);
    for (const { pool } of await this.bus.ask('pools', {}))
      for (const host of hosts) {
        const listed = pooled.has(pool)
          ? null
          : await this.bus.ask('inventory', { host, pool }, CEPH_MS).catch(() => null);
        if (listed)
          pooled.set(
            pool,
            listed.disks.map((disk) => ({ ...disk, host, pool })),
          );
      }
    return pooled;
  }

  private async compareVms(
    inventories: ReadonlyMap<string, Inventory>,
    known: ReadonlySet<string>,
  ): Promise<Comparison> {
    const { epoch } = this.freeze.restoreState;
    const stored = new Set(await this.deployments.names());
    const vms = [...inventories].flatMap(([host, { vms: some }]) => some.map((vm) => ({ ...vm, host })));
    const reported = groupBy(vms, ({ deployment }) => deployment);
    const { clearing, claims, movedDisks, storeMoves }: Omit<Comparison, 'differences'> = {
      clearing: [],
      claims: [],
      movedDisks: new Set(),
      storeMoves: [],
    };
    const places = groupBy(
      vms.filter(({ host }) => known.has(host)),
      ({ id }) => id,
    );
    const now = Date.now();
    const copies = await Promise.all(
      Array.from(new Set([...stored, ...reported.keys()]), async (name) => {
        const state = stored.has(name)
          ? await this.deployments.open(name).read((all) => structuredClone(all))
          : emptyDeployment(name);
        const { version } = state;
        const migrated = followMigrations(state, places, now, newId);
        return {
          name,
          state,
          version,
          migrated,
          adoptions: adoptionsFor(
            state,
            (reported.get(name) ?? []).filter(({ host }) => known.has(host)),
          ),
        };
      }),
    );
    const held = heldBy(copies.flatMap(({ adoptions }) => adoptions));
    const has = (host: string, vm: string): boolean | null =>
      inventories.has(host) ? (places.get(vm)?.some((one) => one.host === host) ?? false) : null;
    const lists = copies.map(({ name, state, version, migrated, adoptions }) => {
      const events = [...migrated, ...adopt(state, adoptions, held, has, now)];
      const adopted = adoptions.map((one) => {
        const { host, id, details } = one.found;
        claims.push(claimFor(state, one));
        if (details.plan.disk) movedDisks.add(details.plan.disk.id);
        return onHost('adopted-vm', host, { deployment: name, id, instance: labelOf(one.instance) });
      });
      if (events.length > 0) storeMoves.push(() => this.deployments.open(name).stream.append(version, events));
      const moved = [...state.migrations.values()].filter(({ stage }) => stage.phase === 'moved');
      for (const { vm } of moved) if (vm.disk) movedDisks.add(vm.disk.id);
      const hosts = new Set([...state.hosts.keys(), ...(reported.get(name) ?? []).map(({ host }) => host)]);
      const moves = moved.map(({ vm }) =>
        onHost('moved-vm', vm.host ?? '', { deployment: name, id: vm.id, instance: labelOf(vm.instance) }),
      );
      return [...hosts]
        .flatMap((host) => {
          const inventory = inventories.get(host);
          const differences = inventory ? vmDifferences(state, host, inventory) : [];
          if (inventory && differences.some(isInTheWay)) {
            const orders = { kind: 'orders', body: clearingOrders(state, epoch, host, inventory) } as const;
            clearing.push(...(stored.has(name) ? [orders] : ordersToRemove(epoch, name, host)));
          }
          return differences;
        })
        .concat(moves, adopted);
    });
    return { differences: lists.flat(), clearing, claims, movedDisks, storeMoves };
  }
}
