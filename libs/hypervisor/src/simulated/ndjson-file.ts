import { appendFileSync, closeSync, createReadStream, existsSync, openSync, truncateSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { z } from 'zod';

/** An append-only file of JSON lines. Each line is written before `append` returns, so a kill loses none. */
export class NdjsonFile<T> {
  private fd: number | null = null;

  constructor(
    private readonly path: string,
    private readonly schema: z.ZodType<T>,
  ) {}

  /** Reads what is there, and drops a last line that a full disk or a power cut left unfinished. */
  async open(take: (value: T) => void): Promise<void> {
    let whole = 0;
    for await (const line of existsSync(this.path) ? createInterface({ input: createReadStream(this.path) }) : []) {
      if (!line.endsWith('}')) break;
      take(this.schema.parse(JSON.parse(line)));
      whole += Buffer.byteLength(line) + 1;
    }
    this.fd = openSync(this.path, 'a');
    truncateSync(this.path, whole);
  }

  append(value: T): void {
    if (this.fd !== null) appendFileSync(this.fd, `${JSON.stringify(value)}\n`);
  }

  close(): void {
    if (this.fd !== null) closeSync(this.fd);
    this.fd = null;
  }
}
