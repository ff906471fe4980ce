interface PendingCall<In, Out> {
  readonly input: In;
  readonly resolve: (output: Out) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * Combines calls into batches. One batch runs at a time, with all the calls that came during the last. So a lone call
 * waits for nothing, and a thousand at once cost a few round trips. A call never joins a batch that has already begun.
 */
export function batched<In, Out>(runBatch: (inputs: In[]) => Promise<readonly Out[]>): (input: In) => Promise<Out> {
  let waiting: PendingCall<In, Out>[] = [];
  let underWay = false;
  const run = async (): Promise<void> => {
    while (waiting.length > 0) {
      const batch = waiting;
      waiting = [];
      await runBatch(batch.map(({ input }) => input)).then(
        (outputs) => batch.forEach(({ resolve }, at) => resolve(outputs[at] as Out)),
        (error: unknown) => batch.forEach(({ reject }) => reject(error)),
      );
    }
    underWay = false;
  };
  return (input) =>
    new Promise((resolve, reject) => {
      waiting.push({ input, resolve, reject });
      if (!underWay) setImmediate(() => void run());
      underWay = true;
    });
}
