import { type BudgetView, groupBy, type HealthPoint, marginOf, thousands } from '@billet/contracts';
import type { VNode } from 'preact';
import { Scale } from '../actions/deployment-actions';
import { type MapVm, markOf } from '../fleet/colouring';
import { Legend } from '../fleet/legend';
import { Cell } from '../parts/marks';
import { Empty } from '../parts/states';
import { HealthChart } from './chart';

const MOST_CELLS = 200;

interface Props {
  readonly budget: BudgetView;
  readonly vms: readonly MapVm[];
  readonly points: readonly HealthPoint[];
  readonly from: number;
  readonly to: number;
}

/** A group's VMs by image, old and new side by side, and its health over time. */
export function GroupCard({ budget, vms, points, from, to }: Props): VNode {
  const { group, healthy, wanted, floor, setting, never } = budget;
  const others = Object.entries({
    'to update': budget.to_update,
    'being added': budget.growing,
    stopped: budget.stopped,
  });
  const images = [...groupBy(vms, ({ image }) => image)].sort(([a], [b]) => a.localeCompare(b));
  const unwellFirst = (a: MapVm, b: MapVm): number => Number(a.state === 'running') - Number(b.state === 'running');
  return (
    <section class="card" aria-label={`Group ${group}`}>
      <header>
        <h2>
          {group}{' '}
          <span class="quiet">
            {thousands(healthy)} of {thousands(wanted)} healthy · floor {thousands(floor)}, from {setting}
            {others.map(([what, count]) => count > 0 && ` · ${thousands(count)} ${what}`)}
          </span>
        </h2>
        <Scale of={budget} />
      </header>
      {marginOf(budget) < 0 && <p class="banner bad">It has fewer healthy instances than its floor.</p>}
      {never && <p class="banner">Its budget can never allow a disruption.</p>}
      <div class="halves">
        <div>
          {images.length === 0 && <Empty>It has no VMs.</Empty>}
          {images.map(([image, members]) => (
            <div key={image} class="image">
              <h3>{image}</h3>
              <Legend by="health" vms={members} />
              <span class="cells">
                {members
                  .sort(unwellFirst)
                  .slice(0, MOST_CELLS)
                  .map(({ state }) => (
                    <Cell mark={markOf('health', state)} />
                  ))}
                {members.length > MOST_CELLS && `+${thousands(members.length - MOST_CELLS)}`}
              </span>
            </div>
          ))}
        </div>
        <HealthChart points={points} from={from} to={to} />
      </div>
    </section>
  );
}
