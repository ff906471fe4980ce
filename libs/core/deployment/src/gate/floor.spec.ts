import type { GroupSpec } from '@billet/contracts';
import { floorOf } from './floor';

const amount = (text: string) => ({ value: parseFloat(text), percent: text.endsWith('%') });

it.each([
  [{ min_available: '50%' }, 7, 4],
  [{ max_unavailable: '50%' }, 3, 1],
  [{ min_available: '2' }, 5, 2],
  [{ min_available: '5' }, 2, 2],
  [{ max_unavailable: '0' }, 3, 3],
  [{ max_unavailable: '9' }, 3, 0],
  [{}, 3, 2],
  [{ max_in_flight: '25%' }, 10, 8],
  [{ max_in_flight: '25%' }, 2, 1],
  [{ max_in_flight: '3', min_in_service: '4' }, 5, 4],
  [{ min_available: '3', min_in_service: '1' }, 5, 3],
])('%j of %i is a floor of %i during an update', (settings: Record<string, string | undefined>, wanted, floor) => {
  const kind = ['min_available', 'max_unavailable'].find((key) => key in settings);
  const update = {
    maxInFlight: amount(settings.max_in_flight ?? '1'),
    minInService: settings.min_in_service ? amount(settings.min_in_service) : null,
  };
  expect(
    floorOf({ budget: kind ? { kind, amount: amount(settings[kind]!) } : null, update } as GroupSpec, wanted, true)
      .floor,
  ).toBe(floor);
});

it('applies min_in_service to updates only', () => {
  expect(
    floorOf({ budget: null, update: { maxInFlight: amount('3'), minInService: amount('4') } } as GroupSpec, 5, false),
  ).toEqual({ floor: 2, setting: 'max_in_flight: 3' });
});
