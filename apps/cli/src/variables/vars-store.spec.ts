import { execFileSync } from 'node:child_process';
import { createPrivateKey, createPublicKey, X509Certificate } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sourcesSchema } from '@billet/contracts';
import { dataOf, loadDocument } from '@billet/manifest';
import { withVarsStore } from './vars-store';

const folder = mkdtempSync(join(tmpdir(), 'billet-vars-'));
let stores = 0;
const newStore = () => join(folder, `store-${++stores}.yml`);
afterAll(() => rmSync(folder, { recursive: true }));

/** Each variable's value, as a manifest that declares them gets it. */
async function valuesOf(variables: { name: string; [key: string]: unknown }[], store: string, more: object = {}) {
  const values = Object.fromEntries(variables.map(({ name }) => [name, `((${name}))`]));
  const sources = sourcesSchema.parse({
    file: { name: 'm.yml', text: JSON.stringify({ variables, values }, null, 1) },
    ...more,
  });
  return dataOf(loadDocument(await withVarsStore(sources, store)).root).values;
}

const save = (name: string, text: string) => (
  writeFileSync(join(folder, name), text, { mode: 0o600 }),
  join(folder, name)
);
const CA = { name: 'ca', type: 'certificate', options: { is_ca: true, common_name: 'root' } };
const LEAF = {
  name: 'leaf',
  type: 'certificate',
  options: {
    ca: 'ca',
    common_name: '#a, O=b',
    alternative_names: ['*.((domain))', '10.0.0.7'],
    extended_key_usage: ['server_auth', 'client_auth'],
  },
};
const DOMAIN = { vars: [{ name: 'domain', text: 'example.com' }] };
const verify = ({ ca, certificate }) =>
  execFileSync(
    'openssl',
    ['verify', '-x509_strict', '-purpose', 'sslserver', '-CAfile', save('ca.pem', ca), save('leaf.pem', certificate)],
    { encoding: 'utf8' },
  );

it('generates each type as OpenSSL and OpenSSH read it, and gives the same the next time', async () => {
  const store = newStore();
  const variables = [
    LEAF,
    CA,
    { name: '/pass', type: 'password', options: { length: 33 } },
    { name: 'jwt', type: 'rsa' },
    { name: 'host', type: 'ssh' },
  ];
  const values = await valuesOf(variables, store, DOMAIN);
  const { leaf, ca, jwt, host } = values;

  expect([values['/pass'], verify(leaf), leaf.ca]).toEqual([
    expect.stringMatching(/^[a-z0-9]{33}$/),
    expect.stringMatching('OK'),
    ca.certificate,
  ]);
  const certificate = new X509Certificate(leaf.certificate);
  expect([
    certificate.toLegacyObject().subject.CN,
    certificate.subjectAltName,
    certificate.checkPrivateKey(createPrivateKey(leaf.private_key)),
  ]).toEqual(['#a, O=b', 'DNS:*.example.com, IP Address:10.0.0.7', true]);
  expect(createPublicKey(jwt.private_key).export({ type: 'spki', format: 'pem' })).toBe(jwt.public_key);
  expect(execFileSync('ssh-keygen', ['-yf', save('id', host.private_key)], { encoding: 'utf8' })).toBe(host.public_key);
  expect(
    execFileSync('ssh-keygen', ['-lE', 'md5', '-f', save('id.pub', host.public_key)], { encoding: 'utf8' }),
  ).toMatch(`MD5:${host.public_key_fingerprint} `);
  expect([await valuesOf(variables, store, DOMAIN), statSync(store).mode & 0o077]).toEqual([values, 0]);
});

it('keeps what the store has as it was typed, and lets any other source win', async () => {
  const store = save('kept.yml', '\ufeff# mine\r\nold: 0123\r\nenv: stored\r\nunused: {a: no}');
  const variables = ['old', 'env', 'given', 'fresh'].map((name) => ({ name, type: 'password' }));
  const values = await valuesOf(variables, store, {
    defaults: [{ name: 'env', text: 'e' }],
    vars: [{ name: 'given', text: 'g' }],
  });
  expect(values).toMatchObject({ env: 'e', given: 'g' });
  expect(readFileSync(store, 'utf8')).toMatch(
    new RegExp(`^# mine\nold: 0123\nenv: stored\nunused: \\{ ?a: no ?\\}\nfresh: "?${values.fresh}"?\n$`),
  );
});

it('signs with an authority that is given, and of two commands at once both get the same or one fails', async () => {
  const { ca } = await valuesOf([CA], newStore());
  const store = newStore();
  const given = { ...DOMAIN, varFiles: [{ name: 'ca.yml', text: JSON.stringify({ ca }) }] };
  const results = await Promise.allSettled([1, 2].map(() => valuesOf([LEAF], store, given)));
  const { leaf } = await valuesOf([LEAF], store, given);
  expect([verify(leaf), leaf.ca]).toEqual([expect.stringMatching('OK'), ca.certificate]);
  for (const one of results)
    expect(one.value?.leaf ?? one.reason.message).toEqual(
      one.value ? leaf : expect.stringMatching('another command is writing it'),
    );
});

it.each([
  [[CA, LEAF], 'needs the variable ((domain))'],
  [[{ ...CA, options: { ca: 'nowhere' } }], 'names nowhere, which is neither declared nor given'],
  [[{ ...CA, options: { is_ca: true, ca: 'ca' } }], 'leads back to a certificate'],
  [[{ ...CA, options: {} }], 'needs ca, or is_ca: true'],
  [[{ name: 'x', type: 'pasword' }], 'type must be one of password'],
])('refuses %j, and writes nothing', async (variables, words) => {
  const store = newStore();
  await expect(valuesOf(variables, store)).rejects.toThrow(words);
  expect(existsSync(store)).toBe(false);
});

it('refuses a store with a blank value', async () => {
  const store = save('blank.yml', 'a: b\npw:\n');
  await expect(valuesOf([{ name: 'pw', type: 'password' }], store)).rejects.toThrow(/blank.yml:2: pw has no value/);
});
