import { stripVTControlCharacters } from 'node:util';
import { type Problem, problemText } from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import colors from 'picocolors';

export type Tone = 'plain' | 'green' | 'red' | 'yellow' | 'dim' | 'bold';

export type Column<Row> = readonly [heading: string, cell: (row: Row) => string | number | null];

const STATE_TONES = new Map<string, Tone>([
  ...['running', 'up', 'done', 'succeeded'].map((state) => [state, 'green'] as const),
  ...['failing', 'failed', 'unknown', 'silent', 'lost', 'fenced', 'halted'].map((state) => [state, 'red'] as const),
]);

/** The CLI's output. With --json, standard output has one JSON value, and all words go to standard error. */
export class Output {
  readonly stream: NodeJS.WriteStream;

  constructor(readonly json: boolean) {
    this.stream = json ? process.stderr : process.stdout;
  }

  get live(): boolean {
    return this.stream.isTTY && process.env.TERM !== 'dumb';
  }

  paint(text: string, tone?: Tone): string {
    return this.tint(escapeControls(text), tone);
  }

  private tint(text: string, tone: Tone = 'plain'): string {
    return tone === 'plain' || !this.live || process.env.NO_COLOR ? text : colors.createColors(true)[tone](text);
  }

  say(text = '', tone: Tone = 'plain'): void {
    this.stream.write(`${this.paint(text, tone)}\n`);
  }

  complain(text: string): void {
    process.stderr.write(`${escapeControls(text)}\n`);
  }

  warn(warnings: readonly Problem[]): void {
    for (const warning of warnings) this.complain(`Warning: ${problemText(warning)}.`);
  }

  /** A command's result: the value for --json, and otherwise whatever `show` says. */
  result(value: unknown, show?: () => void): void {
    if (this.json) process.stdout.write(`${JSON.stringify(value, null, process.stdout.isTTY ? 2 : undefined)}\n`);
    else show?.();
  }

  table<Row>(rows: readonly Row[], columns: readonly Column<Row>[], whenEmpty: string): void {
    if (rows.length === 0) return this.say(whenEmpty);
    const cells = [
      columns.map(([heading]) => heading),
      ...rows.map((row) =>
        columns.map(([, cell]) => escapeControls(String(cell(row) ?? '')).replace(/\s+/g, ' ') || '-'),
      ),
    ];
    const widths = columns.map((_, at) => cells.reduce((widest, row) => Math.max(widest, row[at]?.length ?? 0), 0));
    const lines = cells.map((row, line) =>
      row
        .map((cell, at) =>
          this.tint(
            at < row.length - 1 ? cell.padEnd(widths[at] ?? 0) : cell,
            line === 0 ? 'bold' : STATE_TONES.get(cell),
          ),
        )
        .join('  '),
    );
    this.stream.write(`${lines.join('\n')}\n`);
  }

  list<Row>(rows: readonly Row[], columns: readonly Column<Row>[], whenEmpty: string): void {
    this.result(rows, () => this.table(rows, columns, whenEmpty));
  }
}

/** A guest's console without its colours and cursor moves, which mean nothing in a log. */
export const plainConsole = (text: string): string => stripVTControlCharacters(text).replace(/\r+\n?/g, '\n');
