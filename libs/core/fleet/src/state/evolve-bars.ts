import type { Bar, EventOf } from '@billet/contracts';
import { type Fleet, hostOf } from './state';

type BarEvent = EventOf<'BarOrdered' | 'HostBarred' | 'BarLiftOrdered' | 'BarLifted' | 'BarFailed'>;

export function setBar(fleet: Fleet, name: string, bar: Bar | undefined): void {
  if (bar) fleet.bars.set(name, bar);
  else fleet.bars.delete(name);
  hostOf(fleet, name).barred = bar !== undefined;
}

function barAfter(fleet: Fleet, event: BarEvent): Bar | undefined {
  const { host } = event;
  const bar = fleet.bars.get(host);
  if (event.type === 'BarOrdered') {
    // Addresses of a bar that was not yet lifted stay on it, so that they are lifted in the end.
    const addresses = [...new Set([...(bar?.addresses ?? []), ...event.addresses])];
    return { host, since: fleet.version, addresses, phase: 'barring', error: null };
  }
  if (!bar || event.type === 'BarLifted') return undefined;
  return event.type === 'BarFailed'
    ? { ...bar, error: event.error }
    : { ...bar, phase: event.type === 'HostBarred' ? 'barred' : 'lifting', error: null };
}

export const evolveBars = (fleet: Fleet, event: BarEvent): void => setBar(fleet, event.host, barAfter(fleet, event));
