import { EventRecorder, type FleetEvent, messageOf, type Query, Refused, type Reply } from '@billet/contracts';
import { evolveFleet, type Fleet, hostsToBar, settlementEvents } from '@billet/fleet';
import { Freeze, OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import pLimit from 'p-limit';
import { FleetOwner } from './fleet-owner';
import { StoragePools } from './storage-pools';

/** The scheduler's part in confirming a restore. No replica leads during the freeze, so it appends the events itself. */
@Controller()
export class RestoreController {
  constructor(
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(StoragePools) private readonly pools: StoragePools,
    @Inject(Freeze) private readonly freeze: Freeze,
  ) {}

  @OnQuery('settleRestore')
  async settle(settlement: Query<'settleRestore'>): Promise<Reply<'settleRestore'>> {
    await this.freeze.look();
    if (!this.freeze.restoreState.frozen) return {};
    const state = await this.fleet.stream.loadAt(Infinity);
    const barred = await this.barStrangers(state, settlement).catch((error: unknown) => {
      throw new Refused(
        `The cluster is still frozen, since a pooled disk could get a second writer: ${messageOf(error).replace(/\.$/, '')}.`,
      );
    });
    const { version } = state;
    const recorder = new EventRecorder<FleetEvent>(Date.now(), 'scheduler', (event) => evolveFleet(state, event));
    recorder.cause = 'restore';
    for (const event of settlementEvents(state, settlement, barred)) recorder.record(event);
    if (recorder.events.length > 0) await this.fleet.stream.append(version, recorder.events);
    return {};
  }

  /** Makes sure that only hosts which have answered can write to a pool. Returns the addresses that are barred. */
  private async barStrangers(fleet: Fleet, settlement: Query<'settleRestore'>): Promise<Set<string>> {
    const pooled = [...fleet.disks.values(), ...settlement.claims.flatMap(({ claim }) => claim.disk ?? [])].flatMap(
      ({ id, pool }) => (pool === undefined ? [] : { id, pool }),
    );
    const cluster = pooled.length + fleet.bars.size > 0 ? this.pools.cluster : null;
    if (!cluster) return new Set();
    for (const bar of hostsToBar(fleet, settlement)) {
      const fault = await this.pools.change({ ...bar, phase: 'barring' });
      if (fault !== null) throw new Error(`${bar.host} is silent, and cannot be barred: ${fault}`);
    }
    const barred = new Set(await cluster.barredAddresses());
    const accounted = new Set([...barred, ...settlement.answering.flatMap(({ addresses }) => addresses)]);
    // A host that joined after the backup, and is silent, shows only in Ceph.
    await pLimit(8).map(pooled, async ({ id, pool }) => {
      const stranger = (await cluster.usersOf(pool, id)).find((one) => !accounted.has(one));
      if (stranger !== undefined)
        throw new Error(
          `${id} is open at ${stranger}, where no agent answers. Start the agent there, or power that host off`,
        );
    });
    return barred;
  }
}
