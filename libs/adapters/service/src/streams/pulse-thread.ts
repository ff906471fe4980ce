import { Worker } from 'node:worker_threads';
import { type BusAddress, LEASE_MS, type PulseSettings } from '@billet/bus';
import { messageOf, QUERIES, subjectFor } from '@billet/contracts';
import type { Logger } from 'pino';

/**
 * Answers the other replicas while this one's own thread is in a long decision. A process that is stopped answers
 * nothing, and one that loops for ever is covered only for a lease.
 */
export class PulseThread {
  private readonly until = new BigInt64Array(new SharedArrayBuffer(8));
  private worker: Worker | null = null;

  constructor(
    private readonly script: URL,
    private readonly address: BusAddress,
    private readonly log: Logger,
  ) {}

  /** Call it whenever the replica has reached itself over the bus. The first call starts the thread. */
  vouchFor(replica: string): void {
    Atomics.store(this.until, 0, process.hrtime.bigint() + BigInt(LEASE_MS * 1e6));
    if (this.worker) return;
    const { url, user, password, seed, inbox, ca } = this.address;
    const [address, until] = [{ url, user, password, seed, inbox, ca }, this.until];
    const workerData: PulseSettings = {
      address,
      until,
      subject: subjectFor(QUERIES.replicaPulse.subject, { replica }),
    };
    this.worker = new Worker(this.script, { workerData });
    this.worker.on('error', (error) => this.log.warn(`a long decision may now look like a hang: ${messageOf(error)}`));
  }

  async stop(): Promise<void> {
    await this.worker?.terminate();
  }
}
