import { appendFileSync, closeSync, createReadStream, openSync, statSync, truncateSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { counted, type Finding } from '@billet/contracts';
import type { z } from 'zod';
import { parseJson } from '../files';

/** An append-only file of JSON lines. Each line is written before `append` returns, so a kill loses none. */
export class NdjsonFile<T> {
  private fd: number | null = null;
  private damagedLines = 0;

  constructor(
    private readonly path: string,
    private readonly schema: z.ZodType<T>,
  ) {}

  /**
   * Reads the file's lines. It skips a damaged one, and drops a last one that a full disk or a power cut left
   * unfinished.
   */
  async open(take: (value: T) => void): Promise<void> {
    this.fd = openSync(this.path, 'a');
    const { size } = statSync(this.path);
    let whole = 0;
    // latin1 has one character a byte, so a line's length is right even if it is not text.
    for await (const line of createInterface({ input: createReadStream(this.path, 'latin1') })) {
      if (whole + line.length >= size) break;
      whole += line.length + 1;
      try {
        take(parseJson(Buffer.from(line, 'latin1').toString(), this.schema));
      } catch {
        this.damagedLines++;
      }
    }
    truncateSync(this.path, whole);
  }

  examine(): Finding[] {
    const text = `passed over ${counted(this.damagedLines, 'damaged line')} in ${this.path}`;
    return this.damagedLines === 0 ? [] : [{ check: 'disk', level: 'warn', text }];
  }

  append(value: T): void {
    if (this.fd !== null) appendFileSync(this.fd, `${JSON.stringify(value)}\n`);
  }

  close(): void {
    if (this.fd !== null) closeSync(this.fd);
    this.fd = null;
  }
}
