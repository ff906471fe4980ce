import { diagnose } from './diagnosis';

const answer = (service: string, more: object = {}) => ({
  ...{ service, replica: 'r', machine: 'm1', version: '1', hosts: [], findings: [] },
  ...{ askedAt: 100_000, now: 100_100, heardAt: 102_500 },
  ...more,
});
const CONTROL_PLANE = ['conductor', 'scheduler', 'health-signal'].map((service) => answer(service));
const faultsOf = (...args: Parameters<typeof diagnose>) =>
  diagnose(...args).flatMap(({ level, text }) => (level === 'ok' ? [] : `${level}: ${text}`));

it('does not take a slow answer for a wrong clock, nor a drained host for a lost one', () => {
  expect(faultsOf(CONTROL_PLANE, [{ name: 'h1', maintenance: 'drained' }], '1')).toEqual([]);
});

it('names what is missing, old, skewed or full', () => {
  const full = [{ check: 'disk', level: 'warn', text: 'nearly full' }];
  const answers = [
    answer('conductor', { now: 97_000 }),
    answer('scheduler', { version: '0', machine: 'm2' }),
    answer('compute-agent', { hosts: ['h1'], findings: full, now: 162_500 }),
    answer('compute-agent', { hosts: ['h2'], findings: full }),
  ];
  expect(faultsOf(answers, [{ name: 'h1' }, { name: 'h3' }], '1')).toEqual([
    'fail: no health-signal answers',
    'fail: no agent answers on 1 host: h3',
    'warn: this is Billet 1, and 0 runs as scheduler on m2',
    'warn: conductor on m1 is 3 s behind this machine',
    'fail: h1 is 60 s ahead of this machine',
    'warn: nearly full (h1, h2)',
  ]);
});
