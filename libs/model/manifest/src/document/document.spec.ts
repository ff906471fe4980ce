import { LIMITS, type Sources } from '@billet/contracts';
import fc from 'fast-check';
import { loadDocument } from './document';
import { render } from './render';
import { dataOf } from './tree';

const load = (text: string, more: Partial<Sources> = {}) => loadDocument({ file: { name: 'm.yml', text }, ...more });
const data = (text: string, more?: Partial<Sources>) => dataOf(load(text, more).root);
const vars = (values: Record<string, string>) => ({
  vars: Object.entries(values).map(([name, text]) => ({ name, text })),
});

describe('YAML', () => {
  it('types plain values as BOSH does, and keeps the rest as text', () => {
    expect(
      data('[30_000, 0x10, 0644, 1.5, yes, Off, ~, "3", !!str 4, 22:22, 2031-01-01, y, 12345678901234567890]'),
    ).toEqual([30000, 16, 420, 1.5, true, false, null, '3', '4', '22:22', '2031-01-01', 'y', '12345678901234567890']);
  });

  it("merges maps: a map's own keys first, then earlier merges", () => {
    expect(data('a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: {<<: *a, y: 4}')).toMatchObject({
      c: { x: 3, y: 1, z: 2 },
      d: { x: 1, y: 4 },
    });
  });

  it('reads a file with a byte-order mark, Windows line ends and document markers like a clean one', () => {
    expect(data('\ufeff---\r\nscript: |\r\n  one\r\n  two\r\n...\r\n---\r\n')).toEqual({ script: 'one\ntwo\n' });
  });

  it.each([
    ['a: 1\nb: [1, 2\nc: 3', /^m\.yml:3: this is not valid YAML/],
    ['a:\n\tb: 1', 'm.yml:2: this line is indented with a tab'],
    ['```yaml\na: 1\n```', 'm.yml:1: a Markdown fence'],
    ['a:\u00a01\nb: 2', 'm.yml:1: there is a non-breaking space'],
    ['a:\n\u00a0\u00a0b: 2', 'm.yml:2: there is a non-breaking space'],
    ['a: {b:\u00a02}', 'm.yml:1: there is a non-breaking space'],
    ['a: 1\nb: 2\na: 3', 'm.yml:3: a is given twice, here and on line 1'],
    ['a: 1\nb: *nowhere', 'm.yml:2: the alias *nowhere has no anchor'],
    ['a: &a [*a]', 'm.yml:1: the alias *a has no anchor'],
    ['a: 1\n---\nb: 2', 'm.yml:3: a second YAML document'],
  ])('names the line and cause for %j', (text, message) => {
    expect(() => load(text)).toThrow(message);
  });

  it('keeps __proto__ an ordinary key', () => {
    expect(Object.keys(data('__proto__: {polluted: 1}') as object)).toEqual(['__proto__']);
  });

  it('writes a document back so that it reads the same, with 1.10 still 1.10', () => {
    expect(render(load('a: &v 1.10\nb: [*v, "1.10", no, "no", "1_0"]').root)).toBe(
      'a: 1.10\nb:\n- 1.10\n- "1.10"\n- no\n- "no"\n- "1_0"\n',
    );
    const leaves = fc.oneof(
      fc.string().filter((text) => !text.includes('((')),
      fc.integer(),
      fc.constantFrom('oN', '<<', '0_7', '1__0', 'a\nb\n', ' ', true, null),
    );
    const property = fc.property(fc.array(leaves), (value) => {
      expect(data(render(load(JSON.stringify(value)).root))).toEqual(value);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('limits', () => {
  const bomb = (leaf: string, levels: number) =>
    [
      `l0: &l0 ${leaf}`,
      ...Array.from({ length: levels }, (_, i) => `l${i + 1}: &l${i + 1} [${Array(10).fill(`*l${i}`).join()}]`),
    ].join('\n');

  it.each([
    // The nesting at its start would be refused first, if the parser had been given it.
    [
      'a list past the limit, before it is parsed',
      () => load('['.repeat(70) + '1,'.repeat(1_100_000)),
      'more than 1,000,000 values',
    ],
    ['an alias bomb', () => load(bomb('x', 30)), 'more than 1,000,000 values'],
    ['a bomb of long text', () => load(bomb('x'.repeat(10_000), 4)), 'over 8 MiB'],
    [
      'a bomb of merges',
      () =>
        load(
          `a: &a {${Array.from({ length: 2000 }, (_, i) => `k${i}: 1`).join(', ')}}\nb:\n${'- <<: *a\n'.repeat(2000)}`,
        ),
      'more than 1,000,000 values',
    ],
    [
      'a bomb of variables',
      () =>
        load(
          'a: ((v40))',
          vars(
            Object.fromEntries(Array.from({ length: 41 }, (_, i) => [`v${i}`, i ? `((v${i - 1}))((v${i - 1}))` : 'x'])),
          ),
        ),
      'over 8 MiB',
    ],
    ['endless nesting', () => load('['.repeat(1_000_000)), 'nested more than 64 levels'],
    ['a huge file', () => load('#'.repeat(LIMITS.fileBytes + 1)), 'over the limit of 4 MiB'],
  ])('refuses %s', (_, attempt, message) => {
    expect(attempt).toThrow(message);
  });

  it('takes nesting up to the limit', () => {
    expect(load(`${'['.repeat(LIMITS.nesting)}1${']'.repeat(LIMITS.nesting)}`).root.depth).toBe(LIMITS.nesting);
  });
});

describe('variables', () => {
  it('keep their type as a whole value, and are text inside other text', () => {
    expect(
      data(
        '{n: ((n)), list: ((list)), url: "h:((n))/((v))", ((key)): ((!v))}',
        vars({ n: '3', list: '[a, b]', v: '1.10', key: 'k' }),
      ),
    ).toEqual({ n: 3, list: ['a', 'b'], url: 'h:3/1.10', k: 1.1 });
  });

  it('are looked inside with dots, and come from the environment, then files, then flags', () => {
    const sources = {
      defaults: [
        { name: 'a', text: 'env' },
        { name: 'b', text: 'env' },
      ],
      varFiles: [
        { name: '1.yml', text: 'b: first\nc: first\nd: first\ncert: {ca: inner}' },
        { name: '2.yml', text: 'c: second' },
        { name: 'empty.yml', text: '# none' },
      ],
      ...vars({ d: 'flag' }),
    };
    expect(data('[((a)), ((b)), ((c)), ((d)), ((cert.ca))]', sources)).toEqual([
      'env',
      'first',
      'second',
      'flag',
      'inner',
    ]);
  });

  it.each(['#1', '*a: b', '@x', 'a: b', '%', '[x', ''])('take the password %j whole', (password) => {
    expect(data('p: ((p))', vars({ p: password }))).toEqual({ p: password });
  });

  it("are left in place when unset, and a shell's arithmetic is not one", () => {
    const { root, unset } = load('a: x\nb: "((gone)) $((count))"');
    expect(dataOf(root)).toEqual({ a: 'x', b: '((gone)) $((count))' });
    expect([...unset].map(([name, { line }]) => [name, line])).toEqual([['gone', 2]]);
  });

  it('refuse a loop, and a list inside text', () => {
    expect(() => load('a: ((x))', vars({ x: '((y))', y: '-((x))' }))).toThrow('in terms of itself');
    expect(() => load('a: x((l))', vars({ l: '[1]' }))).toThrow('m.yml:1: ((l)) is inside other text');
  });
});

describe('ops', () => {
  const BASE = '{n: 1, list: [a, b], groups: [{name: x, v: 1}, {name: y, v: 2}]}';
  const patched = (...ops: object[]) =>
    data(BASE, { ops: [{ name: 'ops.yml', text: ops.map((op) => `- ${JSON.stringify(op)}`).join('\n') }] });
  const [x, y] = [
    { name: 'x', v: 1 },
    { name: 'y', v: 2 },
  ];

  it.each([
    ['/n', { n: 9 }],
    ['/new?', { new: 9 }],
    ['/new?/deep/-', { new: { deep: [9] } }],
    ['/list/0', { list: [9, 'b'] }],
    ['/list/-1', { list: ['a', 9] }],
    ['/list/-', { list: ['a', 'b', 9] }],
    ['/list/0:before', { list: [9, 'a', 'b'] }],
    ['/list/0:after', { list: ['a', 9, 'b'] }],
    ['/list/1:prev', { list: [9, 'b'] }],
    ['/list/0:next:after', { list: ['a', 'b', 9] }],
    ['/groups/name=y/v', { groups: [x, { name: 'y', v: 9 }] }],
    ['/groups/name=x:next/v', { groups: [x, { name: 'y', v: 9 }] }],
    ['/groups/name=y:before', { groups: [x, 9, y] }],
    ['/groups/name=z?', { groups: [x, y, 9] }],
    ['/groups/name=z?/v', { groups: [x, y, { name: 'z', v: 9 }] }],
    ['/a~1b~0c~7d?', { 'a/b~c:d': 9 }],
  ])('replace %s', (path, change) => {
    expect(patched({ type: 'replace', path, value: 9 })).toEqual({ ...(data(BASE) as object), ...change });
  });

  it.each([
    ['/n', { n: undefined }],
    ['/list/-1', { list: ['a'] }],
    ['/groups/name=x', { groups: [y] }],
    ['/groups/name=y:prev/v', { groups: [{ name: 'x' }, y] }],
    ['/gone?/deep', {}],
    ['/groups/name=z?/v', {}],
  ])('remove %s', (path, change) => {
    expect(patched({ type: 'remove', path })).toEqual({ ...(data(BASE) as object), ...change });
  });

  it('pass a test that holds', () => {
    expect(
      patched(
        { type: 'test', path: '/groups/name=x', value: { v: 1, name: 'x' } },
        { type: 'test', path: '/gone', absent: true },
      ),
    ).toEqual(data(BASE));
  });

  it.each([
    [{ type: 'replace', path: '/gone', value: 1 }, 'there is no /gone. The keys there are: n, list, groups'],
    [
      { type: 'replace', path: '/groups/name=z/v', value: 1 },
      'nothing matches /groups/name=z. The names there are: x, y',
    ],
    [{ type: 'replace', path: '/list/2', value: 1 }, 'outside the list'],
    [{ type: 'replace', path: '/n/deep?', value: 1 }, 'needs a map, and finds a single value'],
    [{ type: 'replace', path: '/list/0:before/x', value: 1 }, 'can only end the path of a replace'],
    [{ type: 'replace', path: 'n', value: 1 }, 'has to start with /'],
    [{ type: 'replace', path: '/n' }, 'needs a value'],
    [{ type: 'remove', path: '/gone', error: 'apply base.yml first' }, 'apply base.yml first'],
    [{ type: 'test', path: '/n', value: 2 }, 'not the one that the test expects'],
    [{ type: 'test', path: '/n', absent: true }, 'expects it to be absent'],
    [{ type: 'add', path: '/n', value: 2 }, 'replace, remove or test'],
  ])('refuse %j at its line', (op, cause) => {
    const attempt = () => patched({ type: 'test', path: '/n', value: 1 }, op);
    expect(attempt).toThrow(/^ops\.yml:2: /);
    expect(attempt).toThrow(cause);
  });

  it('change one use of an anchor only, and come before variables', () => {
    const ops = [{ name: 'ops.yml', text: '- {type: replace, path: /b/v, value: ((v))}' }];
    expect(data('{a: &a {v: 1}, b: *a}', { ops, ...vars({ v: '2' }) })).toEqual({ a: { v: 1 }, b: { v: 2 } });
  });
});
