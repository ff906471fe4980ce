import type { DeploymentName } from './site';

const OPERATIONS = [
  'deploy',
  'blue/green',
  'rename',
  'migrated_from',
  'static IPs change hands',
  'changed check',
  'changed balancer',
  'protect_disks',
  'reattach',
  'force',
  'confirmation',
  'pause',
  'resume',
  'cancel',
  'rollback',
  'resize',
  'scale',
  'stop',
  'start',
  'restart',
  'recreate',
  'evict',
  'attach-disk',
  'delete-deployment',
  'drain',
  'cordon',
  'uncordon',
  'consolidate',
  'forget-host',
  'healing off',
  'lowered quota',
  'lowered ratio',
  'changed subnet',
  'changed VM type',
  'failed VM',
  'lost host',
  'changed host',
  'hanging host',
  'full disk',
  'health-signal down',
  'service fault',
  'live migration',
] as const;
export type Operation = (typeof OPERATIONS)[number];

/** What one step set going. A command that was refused sets nothing going. */
export interface Effect {
  readonly operations: readonly Operation[];
  /** Null: the whole fleet. */
  readonly deployment: DeploymentName | null;
  /** Whether it still goes on: its task runs, its setting stands, or its fault has not been mended. */
  lasts(): boolean;
}

/** How often each pair of operations overlapped, by `pairOf`. */
export type Overlaps = Map<string, number>;

const pairOf = (a: Operation, b: Operation) => [a, b].sort().join(' + ');

/** Two operations overlap when one begins while the other, from an earlier step, goes on in the same deployment. */
export const pairsBetween = (ongoing: readonly Effect[], next: Effect) =>
  ongoing
    .filter(({ deployment }) => deployment === null || next.deployment === null || deployment === next.deployment)
    .flatMap(({ operations }) => operations.flatMap((a) => next.operations.map((b) => pairOf(a, b))));

export const rarestFirst = (overlaps: Overlaps) =>
  OPERATIONS.flatMap((a, i) => OPERATIONS.slice(0, i).map((b) => pairOf(a, b)))
    .map((pair) => ({ pair, count: overlaps.get(pair) ?? 0 }))
    .sort((a, b) => a.count - b.count);

/** A triangle of counts. Each column is headed by the number of its operation's row. */
export function tableOf(overlaps: Overlaps) {
  const cellsOf = (numbers: number[]) => numbers.map((one) => String(one).padStart(6)).join('');
  const rows = OPERATIONS.map(
    (a, i) => `${i + 1} ${a}`.padEnd(26) + cellsOf(OPERATIONS.slice(0, i).map((b) => overlaps.get(pairOf(a, b)) ?? 0)),
  );
  return [...rows, ' '.repeat(26) + cellsOf(OPERATIONS.slice(1).map((_, i) => i + 1))].join('\n');
}
