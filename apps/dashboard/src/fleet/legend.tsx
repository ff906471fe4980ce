import { thousands } from '@billet/contracts';
import type { VNode } from 'preact';
import { Cell } from '../parts/marks';
import { type Colouring, countsOf, type MapVm, markOf } from './colouring';

const MOST_NAMED = 26;

export function Legend({ by, vms }: { by: Colouring; vms: Iterable<MapVm> }): VNode {
  const counts = countsOf(by, vms);
  return (
    <ul class="legend" aria-label={`VMs by ${by}`}>
      {counts.slice(0, MOST_NAMED).map(([value, count]) => (
        <li key={value}>
          <Cell mark={markOf(by, value)} /> {value} <b>{thousands(count)}</b>
        </li>
      ))}
      {counts.length > MOST_NAMED && <li>and {thousands(counts.length - MOST_NAMED)} more</li>}
    </ul>
  );
}
