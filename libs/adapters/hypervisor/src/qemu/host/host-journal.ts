import { appendFileSync, mkdirSync, renameSync, statSync, truncateSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Finding, messageOf } from '@billet/contracts';
import { entryOf, type JournalEntry, journalEntrySchema, subjectOf, type VmPlan, type VmState } from '@billet/host';
import { parseJson } from '../../files';

const FILE = 'journal.ndjson';
const EARLIER_FILE = 'journal.earlier.ndjson';
const MOST_BYTES = 4 * 2 ** 20;

type Action = JournalEntry['action'];

const RUNNING: readonly (Action | undefined)[] = ['start', 'ready', 'unhealthy'];

/** The guest's health for the journal. Null while it is neither ready nor unhealthy. */
function healthOf({ guest, signal, paused }: VmState, { awaitsSignal }: VmPlan): Action | null {
  if (guest === 'down' || paused || signal?.success === false) return 'unhealthy';
  return guest === 'up' && (signal !== null || !awaitsSignal) ? 'ready' : null;
}

/**
 * A log of what really happened on one host, in the format of the simulated journal. A failure to write it holds up no
 * VM.
 */
export class HostJournal {
  private readonly path: string;
  private fault: string | null = null;

  constructor(
    private readonly host: string,
    private readonly folder: string,
    private readonly mostBytes = MOST_BYTES,
  ) {
    this.path = join(folder, FILE);
  }

  /** Writes what has happened to a VM since its `last` line, and returns its newest line. */
  catchUp(last: JournalEntry | null, state: VmState, plan: VmPlan | null): JournalEntry | null {
    const wasRunning = last !== null && RUNNING.includes(last.action);
    if (state.status !== 'running')
      return wasRunning ? this.write(state.status === 'crashed' ? 'crash' : 'stop', last) : last;
    if (!plan) return last;
    const latest = wasRunning ? last : this.write('start', subjectOf(this.host, plan));
    const health = healthOf(state, plan);
    return health === null || health === latest.action ? latest : this.write(health, latest);
  }

  /** Logs a guest that has migrated here. The line that is returned has the guest's health, which is not logged again. */
  arrived(plan: VmPlan, migration: string, from: string, last: JournalEntry | null): JournalEntry {
    const line = this.write('migrate', subjectOf(this.host, plan), { from, migration });
    return entryOf(line.time, last && RUNNING.includes(last.action) ? last.action : 'start', line);
  }

  failed(plan: VmPlan): void {
    this.write('fail', subjectOf(this.host, plan));
  }

  /** Logs a disk's deletion. The line names the last VM that had the disk, if the journal goes back that far. */
  async diskDeleted(disk: string): Promise<void> {
    const texts = [EARLIER_FILE, FILE].map((name) => readFile(join(this.folder, name), 'utf8').catch(() => ''));
    const lines = (await Promise.all(texts)).join('').split('\n');
    const line = lines.findLast((one) => one.includes(`"disk":${JSON.stringify(disk)}`));
    const nobody = { vm: '', deployment: '', instance: '', image: '', cpu: 0, ram: 0, ips: [], root_disk: 0 };
    try {
      this.write('delete-disk', parseJson(line ?? '', journalEntrySchema));
    } catch {
      this.write('delete-disk', { ...nobody, host: this.host, disk, disk_size: 0 });
    }
  }

  examine(): Finding[] {
    return this.fault === null
      ? []
      : [{ check: 'disk', level: 'warn', text: `cannot write ${this.path}: ${this.fault}` }];
  }

  /** Writes synchronously, so that the line is there before anyone is told of what it records. */
  private write(action: Action, subject: Parameters<typeof entryOf>[2], more?: Partial<JournalEntry>): JournalEntry {
    const entry = { ...entryOf(Date.now(), action, subject), ...more };
    try {
      this.append(`${JSON.stringify(entry)}\n`);
      this.fault = null;
    } catch (error) {
      this.fault = messageOf(error);
    }
    return entry;
  }

  private append(line: string): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    let size = statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
    if (size >= this.mostBytes) {
      renameSync(this.path, join(this.folder, EARLIER_FILE));
      size = 0;
    }
    try {
      appendFileSync(this.path, line, { mode: 0o600 });
    } catch (error) {
      // A full disk may have taken half of the line.
      truncateSync(this.path, size);
      throw error;
    }
  }
}
