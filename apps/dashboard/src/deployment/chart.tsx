import { type HealthPoint, thousands } from '@billet/contracts';
import type { VNode } from 'preact';
import { clockOf, localTime } from '../words';

const BOX = { width: 600, height: 170, left: 46, right: 8, top: 8, bottom: 22 };
const LINES = ['wanted', 'floor', 'healthy'] as const;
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
  const span = Math.max(2000, (to - first.at) * 1.03);
  const most = Math.max(1, ...points.flatMap(({ healthy, wanted }) => [healthy, wanted]));
  const x = (at: number): number => BOX.left + ((BOX.width - BOX.left - BOX.right) * (at - first.at)) / span;
  const y = (count: number): number => BOX.height - BOX.bottom - ((BOX.height - BOX.bottom - BOX.top) * count) / most;
  const steps = (line: (typeof LINES)[number]): string =>
    `M${x(first.at)} ${y(first[line])}${points.map((point) => `H${x(point.at)}V${y(point[line])}`).join('')}H${x(first.at + span)}`;
  const lowest = points.reduce((least, point) =>
    point.healthy - point.floor < least.healthy - least.floor ? point : least,
  );
  const time = span > DAY_MS || Date.now() - first.at > DAY_MS ? localTime : clockOf;
  const summary = `Nearest to the floor: ${thousands(lowest.healthy)} healthy against ${thousands(lowest.floor)}, at ${time(lowest.at)}.`;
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
        <path class="below" d={`${steps('floor')}V${y(0)}H${BOX.left}Z`} />
        {LINES.map((line) => (
          <path key={line} class={line} d={steps(line)} />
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
        <span>{summary}</span>
      </figcaption>
    </figure>
  );
}
