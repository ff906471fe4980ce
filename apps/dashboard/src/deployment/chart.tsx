import { type HealthPoint, marginOf, thousands } from '@billet/contracts';
import type { VNode } from 'preact';
import { clockOf, localTime } from '../words';

const BOX = { width: 600, height: 170, left: 46, right: 8, top: 8, bottom: 22 };
/** The floor that is drawn rises only as new instances come up, so that only a loss goes under it. */
const HEIGHTS = {
  wanted: ({ wanted }: HealthPoint) => wanted,
  floor: (point: HealthPoint) => point.healthy - marginOf(point),
  healthy: ({ healthy }: HealthPoint) => healthy,
};
const LINES = Object.keys(HEIGHTS) as (keyof typeof HEIGHTS)[];
const lostOf = ({ wanted, healthy, growing }: HealthPoint): number => Math.max(0, wanted - healthy - growing);
const DAY_MS = 86_400_000;

/** The point that held at `from`, and those after it. */
function pointsSince(points: readonly HealthPoint[], from: number): HealthPoint[] {
  const first = points.findLastIndex(({ at }) => at <= from);
  return points.slice(Math.max(0, first)).map((point) => ({ ...point, at: Math.max(point.at, from) }));
}

export function HealthChart({
  points: all,
  from,
  to,
}: {
  points: readonly HealthPoint[];
  from: number;
  to: number;
}): VNode | null {
  const points = pointsSince(all, from);
  const [first] = points;
  if (!first) return null;
  // A loss that goes on is drawn up to now.
  const end = lostOf(points.at(-1) ?? first) > 0 ? Math.max(to, Date.now()) : to;
  const span = Math.max(2000, (end - first.at) * 1.1);
  const most = Math.max(1, ...points.flatMap(({ healthy, wanted }) => [healthy, wanted]));
  const x = (at: number): number => BOX.left + ((BOX.width - BOX.left - BOX.right) * (at - first.at)) / span;
  const y = (count: number): number => BOX.height - BOX.bottom - ((BOX.height - BOX.bottom - BOX.top) * count) / most;
  const steps = (height: (point: HealthPoint) => number): string =>
    `M${x(first.at)} ${y(height(first))}${points.map((point) => `H${x(point.at)}V${y(height(point))}`).join('')}H${x(first.at + span)}`;
  /** A box for each point, from its healthy count up. Even a dip of seconds in a day is wide enough to see. */
  const band = (from: (point: HealthPoint) => number, size: (point: HealthPoint) => number): string =>
    points
      .flatMap((point, at) => {
        const width = Math.max(2, x(points[at + 1]?.at ?? first.at + span) - x(point.at));
        return size(point) > 0
          ? `M${x(point.at)} ${y(from(point))}h${width}V${y(from(point) + size(point))}h${-width}Z`
          : [];
      })
      .join('');
  const established = points.filter(({ wanted, growing }) => wanted > growing);
  const lowest = established.reduce(
    (least, point) => (marginOf(point) < marginOf(least) ? point : least),
    established[0] ?? first,
  );
  const time = span > DAY_MS || Date.now() - first.at > DAY_MS ? localTime : clockOf;
  const summary = `Nearest to the floor: ${thousands(lowest.healthy)} healthy against ${thousands(HEIGHTS.floor(lowest))}, at ${time(lowest.at)}.`;
  return (
    <figure>
      <svg
        viewBox={`0 0 ${BOX.width} ${BOX.height}`}
        role="img"
        aria-label="Healthy instances against the floor, over time"
      >
        {[...new Set([0, Math.round(most / 2), most])].map((count) => (
          <g key={count}>
            <path class="grid" d={`M${BOX.left} ${y(count)}H${BOX.width - BOX.right}`} />
            <text x={BOX.left - 6} y={y(count) + 4} text-anchor="end">
              {thousands(count)}
            </text>
          </g>
        ))}
        <path class="below" d={`${steps(HEIGHTS.floor)}V${y(0)}H${BOX.left}Z`} />
        <path class="growing" d={band(HEIGHTS.healthy, ({ growing }) => growing)} />
        <path class="lost" d={band(({ healthy, growing }) => healthy + growing, lostOf)} />
        {LINES.map((line) => (
          <path key={line} class={line} d={steps(HEIGHTS[line])} />
        ))}
        {(['start', 'middle', 'end'] as const).map((anchor, at) => (
          <text key={anchor} x={x(first.at + (span * at) / 2)} y={BOX.height - 5} text-anchor={anchor}>
            {time(first.at + (span * at) / 2)}
          </text>
        ))}
      </svg>
      <figcaption class="facts">
        {LINES.toReversed().map((line) => (
          <span key={line}>
            <svg class="key" viewBox="0 0 24 8" aria-hidden="true">
              <path class={line} d="M0 4H24" />
            </svg>{' '}
            {line}
          </span>
        ))}
        {Object.entries({ growing: 'being added', lost: 'down' }).map(([name, words]) => (
          <span key={name}>
            <svg class="key" viewBox="0 0 24 8" aria-hidden="true">
              <path class={name} d="M0 0H24V8H0Z" />
            </svg>{' '}
            {words}
          </span>
        ))}
        <span>{summary}</span>
      </figcaption>
    </figure>
  );
}
