import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Bus } from '@billet/bus';
import { DEPLOYMENT_STREAMS, type EventReader, readDeploymentEvent, readFleetEvent } from '@billet/contracts';
import { type EventStore, openStore } from '@billet/event-store';
import type { JournalEntry } from '@billet/host';
import type { Evidence } from '../checker';

export function journalIn(folder: string): JournalEntry[] {
  const path = join(folder, 'simulated/journal.ndjson');
  return existsSync(path)
    ? readFileSync(path, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    : [];
}

async function eventsIn<E>(store: EventStore, stream: string, read: EventReader<E>) {
  const events = [];
  for await (const commit of store.read(stream, 0)) events.push(...commit.events.map(read));
  return events;
}

export async function storedEvents(location: string): Promise<Pick<Evidence, 'fleetEvents' | 'deploymentEvents'>> {
  const store = await openStore(location);
  const deploymentEvents = new Map();
  for (const stream of (await store.streams()).filter((name) => name.startsWith(DEPLOYMENT_STREAMS))) {
    deploymentEvents.set(stream.slice(DEPLOYMENT_STREAMS.length), await eventsIn(store, stream, readDeploymentEvent));
  }
  const fleetEvents = await eventsIn(store, 'fleet', readFleetEvent);
  await store.close();
  return { fleetEvents, deploymentEvents };
}

/** For the checker of the eight promises, from running services. */
export async function evidenceOf(
  bus: Bus,
  storeLocation: string,
  journal: JournalEntry[],
  acknowledged: string[],
): Promise<Evidence> {
  const [instances, hosts, disks] = await Promise.all([
    bus.ask('instances', {}),
    bus.ask('hosts', {}),
    bus.ask('disks', {}),
  ]);
  return {
    journal,
    ...(await storedEvents(storeLocation)),
    acknowledged,
    live: { instances, hosts, disks },
    blindMs: 0,
  };
}
