import { getHeapStatistics } from 'node:v8';
import { parentPort } from 'node:worker_threads';
import { bug } from '@billet/contracts';
import type { ReplayStore } from '@billet/event-store';
import { channelOver } from './channel';

/** What a worker thread can be asked to do. Inputs and results are copied between threads. */
export type Jobs<Own> = { readonly [Name in keyof Own]: (input: never) => Promise<unknown> };

export interface ThreadCalls {
  run(name: string, input: unknown): Promise<{ result: unknown; heapBytes: number }>;
}

/** Makes this worker thread take jobs. It reads the store through the thread that started it. */
export function serveJobs<Own extends Jobs<Own>>(jobsOver: (store: ReplayStore) => Own): void {
  const store: ReplayStore = channelOver<ReplayStore, ThreadCalls>(parentPort ?? bug('this is no worker thread'), {
    run: async (name, input) => ({
      result: await jobs[name as keyof Own](input as never),
      heapBytes: getHeapStatistics().total_heap_size,
    }),
  });
  const jobs = jobsOver(store);
}
