import { confirmationFor, confirmationSchema, type Effect, unconfirmed } from './confirmation';
import { LIMITS } from '../specs/limits';

const COUNT = LIMITS.instancesPerDeployment;
const deletion = (index: number): Effect => ({ kind: 'delete', subject: `web/${index}` });
const orphan = (index: number): Effect => ({ kind: 'orphan', subject: `disk-${index}` });

it('covers the same effects and any part of them, and names the rest', () => {
  const shown: Effect[] = [
    ...[2, 3, 4, 7].map(deletion),
    orphan(1),
    { kind: 'replace', subject: 'db/0' },
    { kind: 'empty-disk', subject: 'db/0' },
    { kind: 'start', count: 2 },
  ];
  const confirmation = confirmationSchema.parse(confirmationFor(shown));
  expect(unconfirmed(shown, confirmation)).toEqual([]);
  expect(unconfirmed([deletion(3), { kind: 'start', count: 1 }], confirmation)).toEqual([]);
  const more: Effect[] = [
    ...[1, 5, 8].map(deletion),
    orphan(2),
    { kind: 'attach', subject: 'disk-1' },
    { kind: 'delete', subject: 'db/0' },
    { kind: 'delete', subject: 'other/3' },
    { kind: 'start', count: 3 },
  ];
  expect(unconfirmed([...shown, ...more], confirmation)).toEqual(more);
});

it('fits a stock NATS message for the largest deployment, and still tells one instance or disk from the rest', () => {
  const all = Array.from({ length: COUNT }, (_, index) => index);
  expect(confirmationFor(all.map(deletion)).length).toBeLessThan(20);
  const scattered = all.flatMap((index): Effect[] => [
    { kind: index % 2 ? 'delete' : 'replace', subject: `web/${index}` },
    orphan(index),
  ]);
  const confirmation = confirmationSchema.parse(confirmationFor(scattered));
  expect(confirmation.length).toBeLessThan(750_000);
  const more = [deletion(50_000), orphan(COUNT)];
  expect(unconfirmed([...scattered.slice(10), ...more], confirmation)).toEqual(more);
});

it('takes no more room for a huge number in a confirmation, and grants nothing for a garbled one', () => {
  const huge = confirmationFor([deletion(0), deletion(1)]).replace(/2$/, '9'.repeat(400));
  expect(unconfirmed([deletion(5)], huge)).toEqual([]);
  expect(unconfirmed([deletion(0), orphan(0)], '1~0~~~-_-')).toHaveLength(2);
  expect(confirmationSchema.safeParse('yes').success).toBe(false);
});
