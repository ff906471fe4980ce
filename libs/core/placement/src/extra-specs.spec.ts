import { extraSpecFault, parseExtraSpecs } from './extra-specs';

it.each([
  ['prod', ['prod'], ['Prod', 'production']],
  ['two words', ['two words'], ['two']],
  ['= 4', ['4', '8.5'], ['3', 'many', '']],
  ['== 4', ['4', '4.0'], ['5']],
  ['!= 4', ['5'], ['4.0', 'four']],
  ['>= 10', ['10', '1e2'], ['9']],
  ['<= 10', ['9'], ['11']],
  ['s== 4', ['4'], ['4.0']],
  ['s!= 4', ['4.0'], ['4']],
  ['s< b', ['a', 'B'], ['b']],
  ['s<= b', ['b'], ['c']],
  ['s> 10', ['9'], ['10']],
  ['s>= b', ['b', 'c'], ['a']],
  ['<in> ssd', ['fast-ssd'], ['hdd']],
  ['<all-in> aes avx', ['avx2 aes'], ['aes']],
  ['<or> a <or> b', ['a', 'b'], ['ab', '<or>']],
])('%j takes %j, and not %j', (requirement, taken, turnedDown) => {
  const [spec] = parseExtraSpecs([['key', requirement]]);
  expect([...taken, ...turnedDown].filter(spec!.accepts)).toEqual(taken);
});

it("strips the aggregates' own scope, and skips other scopes", () => {
  expect(
    parseExtraSpecs([
      ['aggregate_instance_extra_specs:a:b', '1'],
      ['hw:cpu_policy', '=>'],
      ['c', '1'],
    ]).map(({ key }) => key),
  ).toEqual(['a:b', 'c']);
  expect(extraSpecFault('hw:cpu_policy', '=>')).toBeNull();
});

it.each(['>=4', '> 4', '<or> a b', '<or> a <or>', '>=', '>= four', 's== a b', '<any> a'])(
  'finds the fault in %j',
  (requirement) => {
    expect(extraSpecFault('key', requirement)).toEqual(expect.any(String));
  },
);
