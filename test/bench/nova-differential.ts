import type { Pairs } from '@billet/contracts';
import { extraSpecFault, FILTERS, profileOf } from '@billet/placement';
import fc from 'fast-check';
import { table } from './report';
import { askNova, type HostSpec, type RequestSpec, schedulerOver, shapeOf } from './workload';

const CASES = 10_000;
const SIZE = { cpu: 1, ram: 1, disk: 1024 };

const numbers = fc.constantFrom('0', '1', '2', '2.0', '10', '-1', '1e1', '.5');
const words = fc.oneof(numbers, fc.constantFrom('ssd', 'SSD', 'fast-ssd', 'aes', 'avx2', 'a', 'b'));
const valuesOf = (value: fc.Arbitrary<string>): fc.Arbitrary<string> =>
  fc
    .tuple(fc.array(value, { minLength: 1, maxLength: 3 }), fc.constantFrom(',', ', '))
    .map(([values, comma]) => values.join(comma));
const phrases = fc.array(words, { minLength: 1, maxLength: 2 }).map((some) => some.join(' '));

const metadata = fc.record(
  {
    cores: valuesOf(fc.oneof({ weight: 30, arbitrary: numbers }, words)),
    flags: valuesOf(phrases),
    'a:b': valuesOf(words),
  },
  { requiredKeys: [] },
);

const textual = fc.oneof(
  phrases,
  fc.tuple(fc.constantFrom('s==', 's!=', 's<', 's<=', 's>', 's>=', '<in>'), words).map((parts) => parts.join(' ')),
  phrases.map((some) => `<all-in> ${some}`),
  fc.array(words, { minLength: 1, maxLength: 3 }).map((some) => some.map((word) => `<or> ${word}`).join(' ')),
);
const numeric = fc.tuple(fc.constantFrom('=', '==', '!=', '>=', '<='), numbers).map((parts) => parts.join(' '));
const scope = fc.constantFrom('', '', 'aggregate_instance_extra_specs:', 'hw:');
const extraSpec = fc.oneof(
  fc.tuple(
    scope.map((prefix) => `${prefix}cores`),
    fc.oneof(numeric, numeric, textual),
  ),
  fc.tuple(
    fc.tuple(scope, fc.constantFrom('flags', 'flags', 'a:b', 'absent')).map((parts) => parts.join('')),
    textual,
  ),
);

const oneCase = fc.record({
  hosts: fc
    .array(
      fc.record({
        architectures: fc.subarray(['x86_64', 'i686', 'aarch64'], { minLength: 1 }),
        aggregates: fc.array(metadata, { maxLength: 3 }),
      }),
      { minLength: 4, maxLength: 4 },
    )
    .map((hosts) =>
      hosts.map(({ architectures, aggregates }, i): HostSpec => ({
        name: `h${i}`,
        capacity: SIZE,
        architectures,
        aggregates: aggregates.map((one): Pairs => Object.entries(one)),
      })),
    ),
  request: fc.record<RequestSpec>({
    size: fc.constant(SIZE),
    architecture: fc.constantFrom('x86_64', 'x86_64', 'amd64', 'i386', 'i686', 'aarch64', 'X86_64'),
    extraSpecs: fc.uniqueArray(extraSpec, { maxLength: 2, selector: ([key]) => key }),
  }),
});

function verdictsOf({ hosts, request }: { hosts: HostSpec[]; request: RequestSpec }): boolean[] {
  const fault = request.extraSpecs
    .map(([key, requirement]) => extraSpecFault(key, requirement))
    .find((one) => one !== null);
  if (fault !== undefined) throw new Error(fault);
  const profile = profileOf('bench', shapeOf(request, 'web'), []);
  const demand = { profile, az: 'z1', size: SIZE, avoid: [], home: null, anchored: [], companions: [], seed: '' };
  return Array.from(schedulerOver(hosts).state.hosts.values(), (host) =>
    FILTERS.every((filter) => filter.admits(host, demand)),
  );
}

/** Asks Billet's filters and Nova's about the same random hosts and requests. It fails if they ever disagree. */
export function novaDifferential(): void {
  const cases = fc.sample(oneCase, { seed: 1, numRuns: CASES });
  const theirs = askNova('eligible', cases) as (boolean | null)[][];
  const pairs = cases.flatMap((one, i) =>
    verdictsOf(one).map((ours, at) => ({ ours, nova: theirs[i]?.[at], request: one.request, host: one.hosts[at] })),
  );
  const differing = pairs.filter(({ ours, nova }) => nova !== null && ours !== nova);
  const count = (nova: boolean | null): string =>
    pairs.filter((pair) => pair.nova === nova && (nova === null || pair.ours === nova)).length.toLocaleString('en-US');
  table(
    `${CASES.toLocaleString('en-US')} cases of four hosts`,
    ['Outcome', 'Hosts'],
    [
      ['Both take the host', count(true)],
      ['Both turn it down', count(false)],
      ['Nova raises an error', count(null)],
      ['They disagree', differing.length],
    ],
  );
  if (differing.length > 0) throw new Error(JSON.stringify(differing.slice(0, 3)));
}
