import { once } from 'node:events';
import { type MessagePort, Worker } from 'node:worker_threads';
import { type Overlaps, rarestFirst, tableOf } from './operations';
import { play } from './play';
import { scenarioOf } from './scenario';

export interface Sweep {
  readonly from: number;
  readonly seeds: number;
  readonly jobs: number;
  /** Stop at the first seed that fails. */
  readonly bail: boolean;
  /** Count only the faults whose text has this in it, such as `promise 3`. */
  readonly match: string;
  /** Print how often each pair of operations overlapped, and fail if one never did. */
  readonly overlaps: boolean;
}

interface Result {
  readonly pairs: readonly string[];
  readonly failure: string | null;
}

/** A worker thread's part: it plays each seed that it is sent. */
export function serve(port: MessagePort, match: string) {
  const resultOf = async (seed: number): Promise<Result> => {
    const { broken, pairs, digest } = await play(scenarioOf(seed));
    const fault = broken.find((one) => one.includes(match));
    return { pairs, failure: fault ? `seed ${seed}: digest ${digest()}: ${fault}` : null };
  };
  port.on('message', (seed: number) => void resultOf(seed).then((result) => port.postMessage(result)));
}

/** Returns whether all was well. `script` is what a worker thread runs. */
export async function sweep(script: URL, { from, seeds, jobs, bail, match, overlaps: listsOverlaps }: Sweep) {
  const overlaps: Overlaps = new Map();
  let [run, failed] = [0, 0];
  const work = async () => {
    const worker = new Worker(script, { workerData: match });
    while (run < seeds && !(bail && failed > 0)) {
      worker.postMessage(from + run++);
      const [{ pairs, failure }] = (await once(worker, 'message')) as [Result];
      for (const pair of pairs) overlaps.set(pair, (overlaps.get(pair) ?? 0) + 1);
      if (failure === null) continue;
      failed++;
      console.log(failure);
    }
    await worker.terminate();
  };
  await Promise.all(Array.from({ length: jobs }, work));

  const counts = rarestFirst(overlaps);
  const missed = counts.filter(({ count }) => count === 0);
  if (listsOverlaps) {
    console.log(tableOf(overlaps));
    for (const { pair } of missed) console.log(`Never overlapped: ${pair}`);
    const [{ pair, count }, median] = [counts[0]!, counts[counts.length >> 1]!.count];
    console.log(`${counts.length} pairs of operations. Median overlaps: ${median}. Fewest: ${count}, of ${pair}.`);
  }
  const advice = failed > 0 ? '. Replay one with: npm run simulate -- --seed N --shrink' : '';
  console.log(`${run} seeds, ${failed} failed${advice}`);
  return failed === 0 && !(listsOverlaps && missed.length > 0);
}
