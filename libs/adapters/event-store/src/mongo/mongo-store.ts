import { entry, type Finding, OUTLINE_EVENTS } from '@billet/contracts';
import {
  Binary,
  type Collection,
  MongoBulkWriteError,
  MongoClient,
  MongoNetworkTimeoutError,
  type OptionalUnlessRequiredId,
  type WriteError,
} from 'mongodb';
import { batched } from '../batcher';
import { type Commit, endOf, type EventStore, type Page, type PageRequest, VersionConflict } from '../event-store';
import { decodedCommits } from '../pages';
import { examineRoom } from '../sqlite/free-space';

interface CommitDocument extends Commit {
  readonly stream: string;
  readonly last: number;
}

interface ChunkDocument {
  readonly key: string;
  readonly index: number;
  readonly bytes: Binary;
  /** When it was last written. Absent if 0.2.0 wrote it. */
  readonly at?: Date;
}

/** Which stream a task's id was given to. */
interface ReservationDocument {
  readonly _id: string;
  readonly stream: string;
}

/** The driver ends requests to a lost server only if its heartbeat timed out, and not if that failed in another way. */
const LONGEST_REQUEST_MS = 15_000;
const DUPLICATE_KEY = 11_000;
const IS_OUTLINE = { 'events.type': { $in: OUTLINE_EVENTS } };
const ACCEPTS_TASK = { 'events.type': 'TaskAccepted' };

/** Inserts the documents, and returns for each the error with which MongoDB refused it, if it did. */
async function insertEach<T extends object>(
  collection: Collection<T>,
  documents: OptionalUnlessRequiredId<T>[],
): Promise<(WriteError | undefined)[]> {
  try {
    await collection.insertMany(documents, { ordered: false });
    return [];
  } catch (error) {
    // After any other kind of fault, it is unknown which documents are durable.
    const told = error instanceof MongoBulkWriteError && !error.result.getWriteConcernError() ? error.result : null;
    const refusals = new Map(told?.getWriteErrors().map((one) => [one.index, one]));
    if (told?.insertedCount !== documents.length - refusals.size) throw error;
    return documents.map((_, at) => refusals.get(at));
  }
}

/** The store of a fleet. One document is one commit, so an append is atomic without a transaction. */
export class MongoStore implements EventStore {
  reachable = true;
  private readonly commits: Collection<CommitDocument>;
  private readonly chunks: Collection<ChunkDocument>;
  private readonly reservations: Collection<ReservationDocument>;
  private unreached: readonly string[] = [];

  private constructor(private readonly client: MongoClient) {
    client.on('topologyDescriptionChanged', ({ newDescription: { servers } }) => {
      this.unreached = [...servers.values()].flatMap(({ address, error }) => (error ? address : []));
      this.reachable = [...servers.values()].some(({ isWritable }) => isWritable);
    });
    // The driver's own default is a database named "test".
    const db = client.db(client.options.dbName === 'test' ? 'billet' : undefined);
    this.commits = db.collection('commits');
    this.chunks = db.collection('chunks');
    this.reservations = db.collection('task_ids');
  }

  static async open(url: string, ca?: string): Promise<MongoStore> {
    const store = await MongoStore.connect(url, ca, LONGEST_REQUEST_MS);
    await store
      .makeIndexes()
      .catch(async (error: unknown) => {
        if (!(error instanceof MongoNetworkTimeoutError)) throw error;
        // A new index on a long history takes longer than any request may.
        const patient = await MongoStore.connect(url, ca, 0);
        await patient.makeIndexes().finally(() => patient.close());
      })
      .catch(async (error: unknown) => {
        await store.close();
        throw error;
      });
    return store;
  }

  private static async connect(url: string, ca: string | undefined, socketTimeoutMS: number): Promise<MongoStore> {
    const client = await MongoClient.connect(url, {
      writeConcern: { w: 'majority', journal: true },
      readConcern: { level: 'majority' },
      readPreference: 'primary',
      serverSelectionTimeoutMS: 10_000,
      ignoreUndefined: true,
      // A primary whose machine is lost closes no connection. Missed heartbeats are what end the wait for it.
      heartbeatFrequencyMS: 1000,
      connectTimeoutMS: 3000,
      socketTimeoutMS,
      ...(ca !== undefined && { tls: true, ca }),
    });
    return new MongoStore(client);
  }

  private async makeIndexes(): Promise<void> {
    await this.commits.createIndexes([
      { key: { stream: 1, version: 1 }, unique: true },
      { key: { stream: 1, last: 1 } },
      { key: { stream: 1, last: 1, version: 1 }, partialFilterExpression: IS_OUTLINE, name: 'outline' },
      // MongoDB maintains this index for every writer, so it also has the tasks of older versions and of a restore.
      { key: { 'events.id': 1 }, partialFilterExpression: ACCEPTS_TASK },
    ]);
    await this.chunks.createIndexes([{ key: { key: 1, index: 1 }, unique: true }]);
  }

  async append(stream: string, expected: number, events: readonly object[]): Promise<void> {
    const error = await this.insert({ stream, version: expected + 1, last: expected + events.length, events });
    if (error) throw error.code === DUPLICATE_KEY ? new VersionConflict(stream) : new Error(error.errmsg);
  }

  read(stream: string, after: number): AsyncIterable<Commit> {
    return decodedCommits(this, stream, after);
  }

  async page({ stream, after, most, outline }: PageRequest): Promise<Page> {
    const cursor = this.commits.find<{ version: number; last: number; events: Uint8Array[] }>(
      { stream, last: { $gt: after }, ...(outline && IS_OUTLINE) },
      {
        ...{ sort: { last: 1 }, limit: most, batchSize: most, ...(outline && { hint: 'outline' }) },
        ...{ projection: { _id: 0, version: 1, last: 1, events: 1 }, fieldsAsRaw: { events: true } },
      },
    );
    try {
      // Only the first batch is taken, which MongoDB keeps under 16 MiB.
      const found = (await cursor.hasNext()) ? cursor.readBufferedDocuments() : [];
      const commits = found.map(({ version, last, events }) => ({ version, last, bson: events }));
      return { commits, isLast: found.length < most && cursor.id?.isZero() !== false };
    } finally {
      await cursor.close();
    }
  }

  head(stream: string): Promise<number> {
    return this.lookUpHead(stream);
  }

  async streams(): Promise<string[]> {
    return (await this.commits.distinct('stream')).sort();
  }

  heads(atOneMoment: boolean): Promise<Map<string, number>> {
    return atOneMoment ? this.headsOf({}, 'snapshot') : this.lookUpHeads(null);
  }

  async reserveTask(id: string, stream: string): Promise<string[]> {
    const holders = await this.streamsOfTask(id);
    if (holders.length > 0) return holders;
    const error = await this.reserve({ _id: id, stream });
    if (error && error.code !== DUPLICATE_KEY) throw new Error(error.errmsg);
    return error ? this.reserveTask(id, stream) : [stream];
  }

  streamsOfTask(id: string): Promise<string[]> {
    return this.lookUpTask(id);
  }

  putChunk(key: string, index: number, bytes: Uint8Array): Promise<void> {
    return this.upsert({ key, index, bytes: new Binary(bytes) });
  }

  async getChunk(key: string, index: number): Promise<Uint8Array | null> {
    return (await this.chunks.findOne({ key, index }))?.bytes.value() ?? null;
  }

  async deleteChunks(key: string): Promise<void> {
    await this.chunks.deleteMany({ key });
  }

  async deleteIfIdle(key: string, since: number): Promise<boolean> {
    const fresh = { $gte: new Date(since) };
    if (await this.chunks.findOne({ key, at: fresh }, { projection: { _id: 1 } })) return false;
    return (await this.chunks.deleteMany({ key, at: { $not: fresh } })).deletedCount > 0;
  }

  keys(prefix = ''): Promise<string[]> {
    return this.chunks.distinct('key', { key: { $gte: prefix, $lt: endOf(prefix) } });
  }

  async keyBefore(prefix: string, before: string): Promise<string | null> {
    const options = { sort: { key: -1 }, projection: { _id: 0, key: 1 } } as const;
    return (await this.chunks.findOne({ key: { $gte: prefix, $lt: before } }, options))?.key ?? null;
  }

  async examine(): Promise<Finding[]> {
    const { hosts = [] } = (await this.client.db().command({ hello: 1 })) as { hosts?: string[] };
    await this.head('');
    const disk = (await this.client.db(this.commits.dbName).stats()) as { fsUsedSize?: number; fsTotalSize?: number };
    const store = (level: Finding['level'], text: string): Finding => ({ check: 'store', level, text });
    const kind = `MongoDB, with ${hosts.length > 1 ? `${hosts.length} members` : 'one member'}`;
    return [
      hosts.length > 0 ? store('ok', kind) : store('warn', 'MongoDB is no replica set, which a backup needs'),
      ...Array.from(this.unreached, (member) => store('warn', `the member at ${member} does not answer`)),
      ...(disk.fsTotalSize ? examineRoom("MongoDB's primary", disk.fsTotalSize - (disk.fsUsedSize ?? 0)) : []),
    ];
  }

  /** MongoDB lets nobody delete from its oplog. */
  scrub(): Promise<boolean> {
    return Promise.resolve(false);
  }

  close(): Promise<void> {
    return this.client.close();
  }

  /* Appends are batched, so that a busy service's streams share their round trips and the wait for a majority. */

  private readonly insert = batched((commits: CommitDocument[]) => insertEach(this.commits, commits));

  private readonly reserve = batched((reservations: ReservationDocument[]) =>
    insertEach(this.reservations, reservations),
  );

  private readonly lookUpTask = batched(async (ids: string[]): Promise<string[][]> => {
    const accepted = { ...ACCEPTS_TASK, 'events.id': { $in: ids } };
    const stages = [
      { $match: accepted },
      { $project: { stream: 1, 'events.type': 1, 'events.id': 1 } },
      { $unwind: '$events' },
      { $match: accepted },
      { $project: { _id: '$events.id', stream: 1 } },
    ];
    const [stored, reserved] = await Promise.all([
      this.commits.aggregate<ReservationDocument>(stages).toArray(),
      // A reservation that has beaten another may not have reached a majority yet, and has to be seen all the same.
      this.reservations.find({ _id: { $in: ids } }, { readConcern: { level: 'local' } }).toArray(),
    ]);
    const holders = new Map<string, Set<string>>();
    for (const { _id: id, stream } of [...stored, ...reserved]) entry(holders, id, () => new Set()).add(stream);
    return ids.map((id) => [...(holders.get(id) ?? [])].sort());
  });

  private readonly upsert = batched(async (chunks: ChunkDocument[]): Promise<undefined[]> => {
    const updates = chunks.map(({ bytes, ...filter }) => ({
      updateOne: { filter, update: { $set: { bytes, at: new Date() } }, upsert: true },
    }));
    await this.chunks.bulkWrite(updates);
    return [];
  });

  private readonly lookUpHead = batched(async (streams: string[]): Promise<number[]> => {
    const heads = await this.headsOf({ stream: { $in: streams } }, 'majority');
    return streams.map((stream) => heads.get(stream) ?? 0);
  });

  private readonly lookUpHeads = batched(async (askers: null[]): Promise<Map<string, number>[]> => {
    const heads = await this.headsOf({}, 'majority');
    return askers.map(() => new Map(heads));
  });

  /** The pipeline is in the shape for which MongoDB reads one index entry for each stream. */
  private async headsOf(match: object, level: 'majority' | 'snapshot'): Promise<Map<string, number>> {
    const stages = [
      { $match: match },
      { $sort: { stream: -1, last: -1 } },
      { $group: { _id: '$stream', last: { $first: '$last' } } },
    ];
    const found = this.commits.aggregate<{ _id: string; last: number }>(stages, { readConcern: { level } });
    return new Map((await found.toArray()).map(({ _id: stream, last }) => [stream, last]));
  }
}
