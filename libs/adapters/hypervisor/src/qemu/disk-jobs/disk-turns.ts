/** The job that has a disk open. */
interface Reading {
  readonly interrupt: (reason: string) => void;
  readonly ended: Promise<unknown>;
}

/** Decides who has a disk: the agent's work on a VM at once, and a disk job only while there is no such work. */
export class DiskTurns {
  private readonly readings = new Map<string, Reading>();
  private readonly works = new Set<{ readonly disk: string; readonly ended: Promise<unknown> }>();

  /** Fails the job that reads the disk, and runs the work once that has let go. */
  excluding<T>(disk: string, reason: string, work: () => Promise<T>): Promise<T> {
    const reading = this.readings.get(disk);
    reading?.interrupt(reason);
    const result = Promise.resolve(reading?.ended).then(work);
    const entry = { disk, ended: result.catch(() => undefined).finally(() => this.works.delete(entry)) };
    this.works.add(entry);
    return result;
  }

  /** Runs the work once nothing else has the disk. `interrupt` has to make it end soon. */
  async reading<T>(disk: string, interrupt: Reading['interrupt'], work: () => Promise<T>): Promise<T> {
    for (let other = this.userOf(disk); other; other = this.userOf(disk)) await other.ended;
    const result = work();
    this.readings.set(disk, {
      interrupt,
      ended: result.catch(() => undefined).finally(() => this.readings.delete(disk)),
    });
    return result;
  }

  private userOf(disk: string): Pick<Reading, 'ended'> | undefined {
    return this.readings.get(disk) ?? [...this.works].find((one) => one.disk === disk);
  }
}
