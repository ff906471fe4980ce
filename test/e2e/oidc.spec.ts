import { once } from 'node:events';
import { createServer } from 'node:http';
import { BilletClient } from '@billet/client';
import { loadDocument, readOidcFile } from '@billet/manifest';
import { decodeJwt, exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import Provider from 'oidc-provider';
import { launchBrowser } from '../support/browser';
import { Dashboard } from '../support/dashboard';
import { cloudConfig, fileOf, fleet, group, manifestOf } from '../support/fixtures';
import { Caller } from '../support/http';
import { LocalCluster } from '../support/local-cluster';
import { freePort } from '../support/servers';

const GROUPS = { ana: ['staff', 'pay-devs'], root: ['platform'], guest: ['visitors'] };
const ROLES = [
  { group: 'platform', role: 'operator', fleet_wide: true },
  { group: 'pay-devs', role: 'operator', team: 'pay' },
  { group: 'staff', role: 'viewer', fleet_wide: true },
];

const server = createServer();
const cluster = new LocalCluster();
let browser: Awaited<ReturnType<typeof launchBrowser>>;
let issuer: string;
let key: CryptoKey;

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  issuer = `http://127.0.0.1:${server.address().port}`;
  const port = await freePort();
  const url = `http://127.0.0.1:${port}/`;
  const oidc = cluster.write({
    issuer,
    client_id: 'billet',
    client_secret: 'shared',
    url,
    audiences: ['scripts'],
    roles: ROLES,
  });
  const up = cluster.up('--simulate', cluster.write(fleet()), '--oidc', oidc, '--port', String(port));
  [browser] = await Promise.all([launchBrowser(), up]);
  await cluster.configure(cloudConfig({ teams: [{ name: 'pay' }] }));
  key = (await generateKeyPair('RS256', { extractable: true })).privateKey;
  const provider = new Provider(issuer, {
    clients: [{ client_id: 'billet', client_secret: 'shared', redirect_uris: [url] }],
    jwks: { keys: [await exportJWK(key)] },
    claims: { email: ['email', 'email_verified'], groups: ['groups'], profile: [] },
    conformIdTokenClaims: false,
    cookies: { keys: ['test'] },
    ttl: Object.fromEntries(['AccessToken', 'Grant', 'IdToken', 'Interaction', 'Session'].map((kind) => [kind, 3600])),
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups: GROUPS[sub] }),
    }),
  });
  server.on('request', provider.callback());
  const client = await BilletClient.connect(cluster.address);
  for (const [deployment, team] of [
    ['shop', 'pay'],
    ['other', undefined],
  ])
    await client.untilEnded(
      await client.submit({
        id: deployment,
        type: 'deploy',
        deployment,
        team,
        manifest: { file: fileOf(manifestOf([group()], { name: deployment })) },
      }),
    );
  await client.close();
});

afterAll(async () => {
  await Promise.all([browser.close(), cluster.close()]);
  server.closeAllConnections();
  server.close();
});

async function signIn(login: string) {
  const page = await browser.newPage();
  // The provider's own pages ask for a font from another site.
  await page.route(
    (url) => url.hostname !== '127.0.0.1',
    (route) => route.abort(),
  );
  const dashboard = new Dashboard(page, cluster.api);
  await dashboard.open('deployments');
  await page.getByRole('button', { name: /^Continue with 127/ }).click();
  await page.locator('[name=login]').fill(login);
  await page.locator('[name=password]').fill('any');
  await dashboard.button('Sign-in').click();
  await dashboard.button('Continue').click();
  return dashboard;
}

it("a team's member signs in to the dashboard, sees only the team's, and acts under a proven name", async () => {
  const dashboard = await signIn('ana');
  const { page } = dashboard;
  await dashboard.see('oidc:ana@example.com (operator, pay)');
  await dashboard.see('shop');
  dashboard.errors.length = 0;
  expect([page.url(), (await dashboard.rows('Deployments')).map(([name]) => name)]).toEqual([
    `${cluster.api}/#/deployments`,
    ['shop'],
  ]);
  expect(await page.getByRole('navigation').getByRole('link').allTextContents()).not.toContain('Fleet');

  const http = new Caller(cluster.api, await page.evaluate("sessionStorage.getItem('billet-token')"));
  expect(decodeJwt(http.token!).iss).toBe(issuer);
  expect((await http.call('POST /deployments/shop/groups/web/scale?wait=60', { count: 2 })).body.state).toBe('done');
  expect((await http.call('POST /deployments/other/groups/web/scale', { count: 2 })).status).toBe(404);
  for (const [view, words] of [
    ['storage', 'There are no snapshots'],
    ['deployments/shop', 'team pay'],
    ['audit', 'scale web to 2'],
  ]) {
    await dashboard.open(view);
    await dashboard.see(words);
  }
  expect((await dashboard.rows('Who did what')).slice(0, 2).map((row) => row.slice(1, 6))).toEqual([
    ['oidc:ana@example.com', 'pay', 'scale', 'other', 'refused'],
    ['oidc:ana@example.com', 'pay', 'scale', 'shop', 'done'],
  ]);
  await dashboard.expectAccessible('audit');
  expect(dashboard.errors).toEqual([]);
});

it('someone with no mapped group is told so', async () => {
  await (await signIn('guest')).see('None of the groups in your token');
});

it("a script's token counts only if the provider has signed it for Billet, and it has not run out", async () => {
  const claims = {
    iss: issuer,
    aud: 'scripts',
    email: 'ci@example.com',
    groups: ['staff'],
    exp: Date.now() / 1000 + 600,
  };
  const signed = (more: object, by = key) =>
    new SignJWT({ ...claims, ...more }).setProtectedHeader({ alg: 'RS256' }).sign(by);
  const sessionOf = async (token: string | Promise<string>) =>
    new Caller(cluster.api, await token).call('GET /session');
  expect((await sessionOf(signed({}))).body).toMatchObject({ name: 'oidc:ci@example.com', role: 'viewer', team: null });
  const bad = [
    signed({ aud: 'another-app' }),
    signed({ iss: 'https://elsewhere.example' }),
    signed({ exp: Date.now() / 1000 - 60 }),
    signed({ exp: undefined }),
    signed({}, (await generateKeyPair('RS256')).privateKey),
    new UnsecuredJWT(claims).encode(),
    signed({ email_verified: false }),
  ];
  expect((await Promise.all(bad.map(sessionOf))).map(({ status }) => status)).toEqual([
    401, 401, 401, 401, 401, 401, 403,
  ]);
});

it.each([
  [{ roles: [{ group: 'a', role: 'operator', team: null }] }, 'needs a team or fleet_wide: true'],
  [{ audience_list: ['x'] }, 'audience_list is not a key'],
  [{ issuer: 'http://id.example.com' }, 'issuer must be an https URL'],
])("the provider's file is refused with %j", (more, words) => {
  const file = fileOf({ issuer, client_id: 'billet', url: 'https://billet.example.com', roles: ROLES, ...more });
  expect(() => readOidcFile(loadDocument({ file }))).toThrow(words);
});
