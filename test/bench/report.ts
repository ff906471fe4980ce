export const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

export async function seconds(work: () => unknown): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

export async function medianOf(times: number, measure: () => Promise<number>): Promise<number> {
  const values = [];
  for (let run = 0; run < times; run++) values.push(await measure());
  return median(values);
}

const cell = (value: string | number): string =>
  typeof value === 'string' ? value : value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

/** In Markdown, as docs/performance.md has it. */
export function table(
  title: string,
  headings: readonly string[],
  rows: readonly (readonly (string | number)[])[],
): void {
  const lines = [headings, headings.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`);
  console.log(`\n${title}\n\n${lines.join('\n')}`);
}
