import type { BudgetView, DeploymentView, EventView, HostView, TaskView } from '@billet/contracts';
import type { Browser, Page } from 'playwright-core';
import { done, refused } from '../cases/case';
import { launchBrowser, signIn } from '../support/browser';
import { Dashboard } from '../support/dashboard';
import { cloudConfig, fleet, group, host, manifestOf, vmType } from '../support/fixtures';
import { LocalCluster } from '../support/local-cluster';
import { eventually } from '../support/wait';

/* Each screen's figures against the CLI's. The tests are one story, and each leaves the cluster as the next needs it. */

let cluster: LocalCluster;
let browser: Browser;
let page: Page;
let dashboard: Dashboard;

const HOSTS = ['a', 'b', 'c', 'd'].map((name) => host(name, 'z1', { ram: 10_700, disk: 123_456 }));
const CONFIG = cloudConfig({
  vm_types: [vmType('small', 700)],
  health: { host_timeout: '3s' },
  quotas: [{ deployment: 'blog', instances: 1 }],
});
const shop = (version: string, more: object = {}) =>
  manifestOf(
    [group({ instances: 6, heal: false, ...more }), group({ name: 'db', persistent_disk: 1024, heal: false })],
    { version },
  );
const WATCHED = { update: { canary_watch_time: '3000-600000', update_watch_time: '3000-600000' } };

/** The page may be a moment behind, and the cluster still at work, so both are read until they agree. */
async function expectSame(onPage: () => Promise<unknown>, inCli: () => Promise<unknown>) {
  let pair: unknown[] = [];
  const agree = async () => {
    pair = await Promise.all([onPage(), inCli()]);
    return JSON.stringify(pair[0]) === JSON.stringify(pair[1]);
  };
  await eventually(agree).catch(() => undefined);
  expect(pair[0]).toEqual(pair[1]);
}

const textOf = (selector: string) => page.locator(selector).allTextContents();
const budgets = async () =>
  (await cluster.json<BudgetView[]>('budgets')).sort((a, b) => a.group.localeCompare(b.group));
const tableIn = async (...args: string[]) =>
  (await cluster.ok(...args))
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split(/ {2,}/));

async function expectDeploymentAsInCli() {
  await dashboard.open('deployments');
  await expectSame(
    async () => (await dashboard.rows('Deployments')).map((row) => row.slice(0, 5)),
    async () =>
      (await cluster.json<DeploymentView[]>('deployments')).map((one) =>
        [one.name, one.rollout, `${one.running} of ${one.instances}`, one.to_update, one.revision].map(String),
      ),
  );
  await dashboard.open('deployments/shop');
  await expectSame(
    async () =>
      (await textOf('section[aria-label^=Group] h2')).map((text) => text.match(/\d+/g)!.slice(0, 3).map(Number)),
    async () => (await budgets()).map(({ healthy, wanted, floor }) => [healthy, wanted, floor]),
  );
  await expectSame(
    async () => (await dashboard.rows('Instances')).map((row) => [0, 1, 3, 5, 6].map((at) => row[at])),
    async () =>
      (await cluster.instances()).map((one) => [
        `${one.group}/${one.index}`,
        one.state,
        one.host,
        one.ips.join(),
        one.image,
      ]),
  );
}

async function expectHostAsInCli(name: string) {
  await dashboard.open(`fleet?host=${name}`);
  await expectSame(
    async () => [
      (await textOf('.panel .facts b'))[0],
      ...(await textOf('.panel dd')).map((text) => text.trim().split(', ')[0]),
    ],
    async () =>
      (await tableIn('hosts')).filter((row) => row[0] === name).flatMap((row) => [row[2], ...row.slice(5, 8)]),
  );
}

beforeAll(async () => {
  [cluster, browser] = await Promise.all([LocalCluster.simulating(fleet(HOSTS), CONFIG), launchBrowser()]);
  page = await browser.newPage();
  dashboard = new Dashboard(page, cluster.api);
  await done(cluster.deploy(shop('1')));
  await signIn(page, cluster.api, cluster.address.password);
  await dashboard.see('Zone z1');
});

afterEach(() => expect(dashboard.errors.splice(0)).toEqual([]));

afterAll(async () => {
  await browser.close();
  await cluster.close();
});

it('counts what a paused rollout has left, and names what a rollback returns to', async () => {
  await dashboard.open('deployments/shop');
  await cluster.startDeploy(shop('2', WATCHED));
  await dashboard.see(/[2-5] to update/);
  await done(cluster.change({ type: 'pause' }));
  await cluster.waitUntil(async () => (await cluster.json<DeploymentView[]>('deployments'))[0]!.running === 7);
  const old = (await cluster.instances()).filter(({ image }) => image === 'app/1').length;
  await dashboard.see(`${old} instance${old > 1 ? 's' : ''} to go`);
  expect(await cluster.json<TaskView[]>('tasks')).toContainEqual(
    expect.objectContaining({ state: 'running', remaining: old }),
  );
  await expectDeploymentAsInCli();
  await dashboard.expectAccessible('paused');

  await dashboard.button('Roll back…').click();
  await dashboard.see('It returns from revision 2 to revision 1', dashboard.dialog());
  const { steps } = await cluster.json<{ steps: { instance: string }[] }>('rollback', '--dry-run');
  expect((await dashboard.rows('Steps')).map((row) => [row[1], row[4]])).toEqual(
    steps.map(({ instance }) => [instance, 'rollback: image app/2 -> app/1']),
  );
  await dashboard.expectAccessible('rollback');
  await dashboard.confirm('Roll back');
  await dashboard.see(/done\s*roll shop back/, page.locator('.outcome'));
});

it('agrees on a rollout that has failed, and compares any two revisions as the CLI does', async () => {
  await refused(cluster.deploy(shop('failing', { update: { on_failure: 'pause' } })), 'paused');
  await expectDeploymentAsInCli();
  await dashboard.see('halted');
  await done(cluster.change({ type: 'rollback' }));
  await page.getByLabel('Changes from').selectOption('2');
  await page.getByLabel('to revision').selectOption('4');
  await page.reload();
  await expectSame(
    () => textOf('[aria-label="Changes to the manifest"]'),
    async () => [await cluster.ok('diff', '2', '4')],
  );
  await dashboard.see('web has image app/failing');
});

it('charts growth as no loss, and counts stopped instances in Scale', async () => {
  await done(cluster.change({ type: 'stop', group: 'web', instance: '1' }));
  await dashboard.open('deployments/shop');
  const web = page.getByRole('region', { name: 'Group web' });
  await dashboard.see('1 stopped', web);
  await dashboard.button('Scale…', web).click();
  await dashboard.see('It has 6 instances, 1 of them stopped', dashboard.dialog());
  await page.getByLabel('New count').fill('9');
  await dashboard.see('3 to create', dashboard.dialog());
  await dashboard.confirm('Scale');
  await done(cluster.change({ type: 'start', group: 'web', instance: '1' }));
  await dashboard.see('9 of 9 healthy', web);
  expect(await web.locator('figure > svg .growing').getAttribute('d')).not.toBe('');
  const [, healthy, floor] = /(\d+) healthy against (\d+)/.exec((await web.locator('figcaption').textContent())!)!;
  expect(Number(healthy)).toBeGreaterThanOrEqual(Number(floor));
});

it('shows an outage, charts its dip, and tells what it did to one instance', async () => {
  const { host: home } = (await cluster.instances()).find((one) => one.group === 'web')!;
  await cluster.simulate('host-cut', home!);
  await dashboard.open('fleet');
  await dashboard.see(`1 host silent: ${home}.`);
  await expectHostAsInCli(home!);
  await dashboard.expectAccessible('outage');
  await expectDeploymentAsInCli();
  const [, { healthy }] = await budgets();
  await cluster.simulate('host-on', home!);
  await dashboard.see('10 of 10 running');
  await dashboard.see(`Nearest to the floor: ${healthy} healthy against 8`);
  await dashboard.expectAccessible('dip');

  await page.getByRole('link', { name: 'web/0', exact: true }).click();
  await dashboard.see(`${home} has stopped sending heartbeats`);
  await expectSame(
    async () => (await dashboard.rows('Events')).map((row) => row[1]).reverse(),
    async () =>
      (await cluster.json<EventView[]>('events', '--instance', 'web/0', '--limit', '100')).map(({ text }) => text),
  );
  await dashboard.expectAccessible('events');
});

it('follows a drain that fails to its cause, from another view too', async () => {
  const { host: home } = (await cluster.instances()).find((one) => one.group === 'db')!;
  await dashboard.open(`fleet?host=${home}`);
  await dashboard.button('Drain…').click();
  await dashboard.see('The drain would not finish.', dashboard.dialog());
  await dashboard.confirm('Drain');
  await page.getByRole('link', { name: 'Tasks' }).click();
  const outcome = page.locator('.outcome');
  await dashboard.see('failed', outcome);
  const [{ error }] = await cluster.json<TaskView[]>('tasks');
  expect([await outcome.locator('.lines').textContent(), error]).toEqual([
    error,
    expect.stringContaining('db/0 has a persistent disk'),
  ]);
  await dashboard.expectAccessible('failed-drain');
  await dashboard.button('Dismiss').click();
  await done(cluster.maintain({ type: 'uncordon', hosts: [home!] }));
});

it('raises no alarm for a drained host that is switched off', async () => {
  const { host: home } = (await cluster.instances()).find((one) => one.group === 'db')!;
  const { name } = HOSTS.find((one) => one.name !== home)!;
  await done(cluster.maintain({ type: 'drain', hosts: [name] }));
  await cluster.simulate('host-off', name);
  await cluster.waitUntil(async () =>
    (await cluster.json<HostView[]>('hosts')).some(({ state }) => state === 'silent'),
  );
  await expectHostAsInCli(name);
  expect([await textOf('.banner.bad'), await textOf('.host.silent')]).toEqual([[], []]);
});

it('finds an instance by each name that the CLI prints', async () => {
  const { name, vm, ips, disk, host: home } = (await cluster.instances()).find((one) => one.group === 'db')!;
  await dashboard.open('fleet');
  for (const text of [name, `shop/${name}`, vm!, ips[0]!, disk!]) {
    await page.getByLabel('Find hosts').fill(text);
    await expectSame(
      async () => [(await dashboard.rows('Found')).map((row) => row.slice(2, 5)), await textOf('.host .name b')],
      async () => [[['db/0', home, text]], [home]],
    );
  }
  const [{ id, description }] = await cluster.json<TaskView[]>('tasks');
  await page.getByRole('searchbox', { name: 'Search' }).fill(id);
  await page.keyboard.press('Enter');
  await expectSame(
    () => dashboard.rows('Found'),
    async () => [['task', '', id, '', id, description]],
  );
  await dashboard.expectAccessible('search');
});

it('lists a refusal by quota under Why', async () => {
  await refused(cluster.deploy(manifestOf([group({ instances: 2 })], { name: 'blog' })), 'its quota is 1');
  await dashboard.open('why');
  await dashboard.see('blog would need instances: 2, and its quota is 1', page.getByRole('article'));
});

it('keeps what was chosen through a reload, and refuses the future', async () => {
  await dashboard.open('fleet');
  await page.getByLabel('deployment', { exact: true }).check();
  await page.getByLabel('Find hosts').fill('app/1');
  await page.locator('.host').first().click();
  await page.getByRole('slider').press('ArrowLeft');
  await dashboard.see('The past.');
  const chosen = async () => [
    await page.locator('[name=colouring]:checked').evaluate((input) => input.parentElement!.textContent),
    await page.getByLabel('Find hosts').inputValue(),
    await textOf('.panel h2, .banner.past'),
  ];
  const before = await chosen();
  await page.reload();
  await dashboard.see('The past.');
  expect([await chosen(), before]).toEqual([
    before,
    [' deployment', 'app/1', [expect.any(String), expect.any(String)]],
  ]);

  await page.getByLabel('Exact time').fill('2199-01-01T00:00');
  await dashboard.see('is in the future');
  await page.getByText('The past.').waitFor({ state: 'detached' });
});

it('asks for nothing while nothing changes, and then only for what did', async () => {
  await dashboard.open('fleet');
  await page.reload();
  await dashboard.see('Zone z1');
  dashboard.requests.length = 0;
  await done(cluster.change({ type: 'stop', group: 'web', instance: '0' }));
  await dashboard.see(/stopped\s+1/);
  expect([...new Set(dashboard.requests)]).toEqual(['/deployments/shop/placements']);
});

it('loads a time that was picked while the cluster was down, and charts that outage', async () => {
  await cluster.ok('down');
  await dashboard.see('Disconnected.');
  await page.getByRole('slider').press('ArrowLeft');
  await cluster.up('--port', new URL(dashboard.api).port);
  await dashboard.see('That token is no longer valid.');
  await page.getByLabel('Token').fill(cluster.address.password);
  await page.keyboard.press('Enter');
  await dashboard.see('The past.');
  await dashboard.open('deployments/shop');
  await dashboard.see('8 of 8 healthy');
  await dashboard.see('Nearest to the floor: 0 healthy against 7');
  dashboard.errors.length = 0;
});
