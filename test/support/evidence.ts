import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Bus } from '@billet/bus';
import {
  DEPLOYMENT_STREAMS,
  type DeploymentEvent,
  type EventReader,
  readDeploymentEvent,
  readFleetEvent,
  type Recorded,
} from '@billet/contracts';
import { blobKey, type EventStore, getBlob, openStore, withEncryption } from '@billet/event-store';
import type { JournalEntry } from '@billet/host';
import type { Evidence } from '../checker';
import type { Stored } from './task-records';

/** On a loaded machine, how long real services may take to hear of something, or to have an order carried out. */
export const REAL_LAG_MS = 10_000;

export const journalIn = (home: string) => journalAt(join(home, 'simulated/journal.ndjson'));

/** The journals of real hosts, which share this machine's clock, as one. */
export const journalOfHosts = (dataFolders: readonly string[]) =>
  dataFolders.flatMap((folder) => journalAt(join(folder, 'journal.ndjson'))).sort((a, b) => a.time - b.time);

function journalAt(path: string): JournalEntry[] {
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

export async function storedIn(location: string, keyFile?: string): Promise<Stored> {
  const store = await withEncryption(await openStore(location), keyFile);
  const deploymentEvents = new Map<string, Recorded<DeploymentEvent>[]>();
  for (const stream of (await store.streams()).filter((name) => name.startsWith(DEPLOYMENT_STREAMS))) {
    deploymentEvents.set(stream.slice(DEPLOYMENT_STREAMS.length), await eventsIn(store, stream, readDeploymentEvent));
  }
  const manifests = new Map<string, string>();
  for (const event of [...deploymentEvents.values()].flat())
    if (event.type === 'RevisionDeclared' && event.manifest !== null)
      manifests.set(event.manifest, (await getBlob(store, blobKey('spec', event.manifest))).toString());
  const fleetEvents = await eventsIn(store, 'fleet', readFleetEvent);
  await store.close();
  return { fleetEvents, deploymentEvents, manifests };
}

export async function liveViews(bus: Bus): Promise<Evidence['live']> {
  const [instances, hosts, disks, backends] = await Promise.all([
    bus.ask('instances', {}),
    bus.ask('hosts', {}),
    bus.ask('disks', {}),
    bus.ask('endpoints', {}),
  ]);
  return { instances, hosts, disks, backends };
}
