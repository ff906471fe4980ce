import { deserialize } from 'bson';
import type { Commit, EncodedCommit, ReplayStore } from './event-store';

/** Pages begin small, since most readers want only a few events, and grow until they have about this many. */
const PAGE_EVENTS = 10_000;
const PAGE_COMMITS = 256;

/** A stream's commits in order, from the one that holds version `after + 1`. */
export async function* commitsOf(
  store: Pick<ReplayStore, 'page'>,
  stream: string,
  after: number,
  outline = false,
): AsyncIterable<EncodedCommit> {
  for (let [last, most] = [after, 2]; ;) {
    const { commits, isLast } = await store.page({ stream, after: last, most, outline });
    yield* commits;
    if (isLast) return;
    last = commits.at(-1)?.last ?? last;
    const events = commits.reduce((sum, one) => sum + one.last - one.version + 1, 0);
    most = Math.min(4 * most, Math.ceil((commits.length * PAGE_EVENTS) / events), PAGE_COMMITS);
  }
}

function parseJson(json: string): unknown[] {
  try {
    return JSON.parse(json) as unknown[];
  } catch {
    // The parser's own message would quote the text.
    throw new Error('a commit is not JSON');
  }
}

/** Gives a commit's events by their place in it. BSON is decoded only for those that are asked for. */
export function decoderOf(commit: EncodedCommit): (at: number) => unknown {
  if ('bson' in commit) return (at) => deserialize(commit.bson[at] ?? new Uint8Array());
  const events = parseJson(commit.json);
  return (at) => events[at];
}

export async function* decodedCommits(store: ReplayStore, stream: string, after: number): AsyncIterable<Commit> {
  for await (const commit of commitsOf(store, stream, after)) {
    const [{ version, last }, decode] = [commit, decoderOf(commit)];
    yield { version, events: Array.from({ length: last - version + 1 }, (_, at) => decode(at)) };
  }
}
