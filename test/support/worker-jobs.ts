import { BadInput } from '@billet/contracts';
import { BrokenStream } from '@billet/event-store';
import { serveJobs } from '@billet/workers';

/* The script of the threads in the tests of Workers. */

serveJobs((store) => ({
  head: (stream: string) => store.head(stream),
  spin: async () => {
    await store.head('began');
    for (;;);
  },
  hoard: async () => {
    for (const all = []; ;) {
      all.push(Array(100_000).fill(all.length));
      await store.head('more');
    }
  },
  fail: async (how: string) => {
    throw how === 'input'
      ? new BadInput([{ file: 'a.yml', line: 3, message: 'no' }])
      : BrokenStream.crashed('fleet', 'no');
  },
}));
