import type { UsagePoint, UsageSeries } from '@billet/contracts';
import { describeRate } from '@billet/narration';
import type { VNode } from 'preact';
import { path } from '../api';
import { every } from '../changes';
import { useLive } from '../live';
import { choose, useChoices } from '../location';
import { Empty, Shown } from '../parts/states';
import { clockOf, localTime } from '../words';

type Measure = Exclude<keyof UsagePoint, 'at'>;

interface Chart {
  readonly title: string;
  readonly line: Measure;
  /** The same of the busiest VM. */
  readonly busiest?: Measure;
  readonly unit: 'percent' | 'rate';
}

const CHARTS: readonly Chart[] = [
  { title: 'CPU', line: 'cpu', busiest: 'busiest_cpu', unit: 'percent' },
  { title: 'Memory', line: 'ram', busiest: 'busiest_ram', unit: 'percent' },
  { title: 'Fullest disk', line: 'fullest_disk', unit: 'percent' },
  { title: 'Disk I/O', line: 'disk_io', unit: 'rate' },
  { title: 'Network', line: 'network', unit: 'rate' },
];

const BOX = { width: 300, height: 110, top: 16, bottom: 18 };

function UsageChart({
  chart: { title, line, busiest, unit },
  series,
}: {
  chart: Chart;
  series: UsageSeries;
}): VNode | null {
  const { step_ms: step } = series;
  const points = series.points.filter((point) => point[line] !== null);
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last) return null;
  const span = last.at + step - first.at;
  const most = unit === 'percent' ? 100 : Math.max(1024, ...points.map((point) => point[line] ?? 0));
  const words = (value: number | null): string =>
    unit === 'percent' ? `${Math.round(value ?? 0)}%` : describeRate(value ?? 0);
  const x = (at: number): number => (BOX.width * (at - first.at)) / span;
  const y = (value: number | null): number =>
    BOX.height - BOX.bottom - ((BOX.height - BOX.bottom - BOX.top) * Math.min(most, value ?? 0)) / most;
  // A time with no readings is a gap, and not a line across it.
  const steps = (measure: Measure): string =>
    points
      .map(
        (point, at) =>
          `${points[at - 1]?.at === point.at - step ? 'V' : `M${x(point.at)} `}${y(point[measure])}H${x(point.at + step)}`,
      )
      .join('');
  const time = span > 3_600_000 ? localTime : clockOf;
  return (
    <figure>
      <svg viewBox={`0 0 ${BOX.width} ${BOX.height}`} role="img" aria-label={`${title} of ${series.group}, over time`}>
        <path class="grid" d={`M0 ${y(0)}H${BOX.width}M0 ${y(most)}H${BOX.width}`} />
        {busiest && <path class="wanted" d={steps(busiest)} />}
        <path class="use" d={steps(line)} />
        <text y={11}>{words(most)}</text>
        <text y={BOX.height - 4}>{time(first.at)}</text>
        <text x={BOX.width} y={BOX.height - 4} text-anchor="end">
          {time(last.at + step)}
        </text>
      </svg>
      <figcaption>
        {title}: {words(last[line])}
        {busiest && <span class="quiet">, busiest VM (dotted) {words(last[busiest])}</span>}
      </figcaption>
    </figure>
  );
}

export function UsageCard({ deployment }: { deployment: string }): VNode {
  const span = useChoices('use').use === 'weeks' ? 'weeks' : 'hour';
  const live = useLive<UsageSeries[]>(path`/deployments/${deployment}/usage?span=${span}`, every(10_000));
  return (
    <section class="card">
      <header>
        <h2>Use</h2>
        <select
          aria-label="Use over"
          value={span}
          onChange={({ currentTarget }) => choose({ use: currentTarget.value })}
        >
          <option value="hour">The last hour</option>
          <option value="weeks">The last three weeks</option>
        </select>
      </header>
      <Shown live={live}>
        {(all) => {
          const measured = all.filter(({ points }) => points.length > 0);
          if (measured.length === 0) return <Empty>There are no readings from that time.</Empty>;
          return measured.map((series) => (
            <div key={series.group}>
              <h3>{series.group}</h3>
              <div class="charts">
                {CHARTS.map((chart) => (
                  <UsageChart key={chart.title} chart={chart} series={series} />
                ))}
              </div>
            </div>
          ));
        }}
      </Shown>
    </section>
  );
}
