import { entry, type HealthSeries } from '@billet/contracts';
import { HealthHistory } from '@billet/deployment';
import { batched } from '@billet/event-store';
import type { DeploymentOwner } from './deployments';

const KEPT_MS = 60_000;

interface Kept {
  readonly read: (_: null) => Promise<HealthSeries[]>;
  readonly expiry: NodeJS.Timeout;
}

const kept = new Map<DeploymentOwner, Kept>();

/**
 * A deployment's health over time. The first call replays its stream, and calls that follow soon read only what is new.
 */
export function healthSeriesOf(owner: DeploymentOwner): Promise<HealthSeries[]> {
  const { read, expiry } = entry(kept, owner, () => {
    const history = new HealthHistory(owner.stream.model.empty().name);
    const catchUp = async (readers: null[]): Promise<HealthSeries[][]> => {
      await owner.stream.each(history.state.version, (event) => history.take(event));
      const series = history.series();
      return readers.map(() => series);
    };
    return { read: batched(catchUp), expiry: setTimeout(() => kept.delete(owner), KEPT_MS).unref() };
  });
  expiry.refresh();
  return read(null);
}
