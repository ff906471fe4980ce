import { readFileSync } from 'node:fs';
import { BilletClient } from '@billet/client';
import type { Browser, Page } from 'playwright-core';
import { done } from '../cases/case';
import { launchBrowser, signIn } from '../support/browser';
import { Dashboard } from '../support/dashboard';
import { fleet, group, manifest, manifestOf } from '../support/fixtures';
import { LocalCluster } from '../support/local-cluster';
import { eventually } from '../support/wait';
import { slow } from '../support/slow';

/* In real Chromium. The tests are one story, and each leaves the cluster as the next needs it. */

const HOSTILE = '<img src=x onerror="document.title=1"><script>alert(1)</script>\u001b[2J\u001b]0;title\u0007';
const SHOWN = '<img src=x onerror="document.title=1"><script>alert(1)</script>\\u001b[2J';

let cluster: LocalCluster;
let browser: Browser;
let page: Page;
let errors: string[];
let open: Dashboard['open'], see: Dashboard['see'], button: Dashboard['button'], dialog: Dashboard['dialog'];
let confirm: Dashboard['confirm'], expectAccessible: Dashboard['expectAccessible'];

const shop = (version: string, more: object = {}) =>
  manifest({ instances: 4, azs: ['z1', 'z2'], surge: true, ...more }, version);

beforeAll(async () => {
  const { hosts, images } = fleet();
  const more = [
    { os: 'app', version: 'hostile', guest: 'signals-failure', says: HOSTILE },
    { os: 'app', version: 'endless', boot_ms: 3_600_000 },
    { os: 'app', version: 'large', migrate_ms: 3_600_000 },
  ];
  [cluster, browser] = await Promise.all([
    LocalCluster.simulating({ hosts, images: [...images, ...more] }),
    launchBrowser(),
  ]);
  page = await browser.newPage();
  ({ errors, open, see, button, dialog, confirm, expectAccessible } = new Dashboard(page, cluster.api));
});

afterEach(() => expect(errors.splice(0)).toEqual([]));

afterAll(async () => {
  await browser.close();
  await cluster.close();
});

it('signs in only with a good token, and says what is empty', async () => {
  await signIn(page, cluster.api, 'wrong');
  await see('That token is not valid.');
  await expectAccessible();
  await eventually(() => errors.length > 0);
  expect(errors.splice(0)).toEqual([expect.stringContaining('401')]);
  await signIn(page, cluster.api, ` ${cluster.address.password} `);
  await see('Zone z3');
  await open('deployments');
  await see('Nothing is deployed.');
  await page.reload();
  await see('Nothing is deployed.');
  await expectAccessible();
});

it('watches a rollout, pauses it, and rolls it back', async () => {
  await done(cluster.deploy(shop('1')));
  await page.getByRole('link', { name: 'shop' }).click();
  await see('4 of 4 healthy');
  await cluster.ok(
    '-n',
    '--no-wait',
    'deploy',
    cluster.write(shop('endless', { update: { canary_watch_time: '0-3000000' } })),
  );
  const web = page.getByRole('region', { name: 'Group web' });
  await see(/starting\s+1/, web);
  await see(/^\+ +version: .?endless/);
  await see('rolling');
  await expectAccessible();

  await button('Pause…').click();
  await confirm('Pause');
  await button('Resume…').waitFor();
  await button('Roll back…').click();
  await see(/^\+ +version: .?1/, dialog());
  await expectAccessible();
  await confirm('Roll back');
  await see('complete');
  await see('back to revision 1');
  await web.getByRole('heading', { name: 'app/endless' }).waitFor({ state: 'detached' });
  expect((await cluster.instances()).map(({ image }) => image)).toEqual(Array(4).fill('app/1'));
});

it("watches a bad version roll back by itself, and shows its guest's words as text, as the CLI does", async () => {
  const { stdout, stderr, status } = await cluster.run('-n', 'deploy', cluster.write(shop('hostile')));
  expect([status, stdout + stderr]).toEqual([1, expect.stringContaining(SHOWN)]);
  for (const said of [stdout + stderr, await cluster.ok('events'), await cluster.ok('tasks')])
    expect(said).not.toMatch(/[^\P{Cc}\n]/u);
  await see('Rolled back to revision');
  await see(`signalled failure: ${SHOWN}`);
  await see(SHOWN, page.getByRole('group', { name: 'The end of its console' }));
  await see(SHOWN, page.getByRole('group', { name: 'Log' }));
  expect([await page.locator('main img, main script').count(), await page.title()]).toEqual([
    0,
    'shop · Deployments · Billet',
  ]);
  await expectAccessible();
});

it('previews a scale, will not confirm one that cannot fit, and carries out one that can', async () => {
  await button('Scale…').click();
  await page.getByLabel('New count').fill('900');
  await see(/Nearest: z\d-a has 0 MiB free/, dialog());
  await see('ask for at most 256 instances of web', dialog());
  expect(await button('Scale', dialog()).isDisabled()).toBe(true);
  await expectAccessible('remedies');
  await page.getByLabel('New count').fill('6');
  await see('2 to create', dialog());
  expect(await cluster.instances()).toHaveLength(4);
  await confirm('Scale');
  await see('6 of 6 healthy');
});

it('drains a host by keyboard alone, and then goes back in time to see it full', async () => {
  await open('fleet');
  const card = page.locator('[data-host=z1-b]');
  await page.getByLabel('Find hosts').focus();
  for (const key of ['Tab', 'ArrowRight', 'Enter']) await page.keyboard.press(key);
  const panel = page.getByRole('region', { name: 'Host z1-b' });
  await panel.and(page.locator(':focus')).waitFor();
  const full = await card.textContent();
  expect(full).toMatch(/^z1-b [12] VM/);
  await expectAccessible();
  // The field takes whole seconds.
  const before = new Date(Math.ceil(Date.now() / 1000) * 1000);
  await eventually(() => Date.now() > before.getTime());
  for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
  await see('The host ends up drained.', dialog());
  for (const key of ['Tab', 'Tab', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
  await page.getByRole('button', { name: /^z1-b drained 0 VMs CPU 0%/ }).waitFor();

  await page.getByLabel('Exact time').fill(before.toLocaleString('sv').replace(' ', 'T').replace(/:00$/, ''));
  await see('The past.');
  expect([await card.textContent(), await panel.getByRole('button').allTextContents()]).toEqual([full, ['Close']]);
  await page.getByLabel('version').check();
  await expectAccessible();
  await page.getByRole('slider').press('Home');
  await eventually(async () => (await page.locator('.host .cell').count()) === 0);
  await button('Live').click();
  await page.getByRole('button', { name: /^z1-b drained/ }).waitFor();
  expect(await page.locator('.host .cell').count()).toBe(6);
});

slow('refuses a preview that has gone stale, shows the new one, and carries that out', async () => {
  const scale = (count: number) => done(cluster.change({ type: 'scale', group: 'web', count }));
  /** The first press is refused, and changes no VM. */
  async function confirmStale(
    name: string,
    meanwhile: () => Promise<unknown>,
    refusal: RegExp,
    preview: string | RegExp,
  ) {
    await button(name, dialog()).and(page.locator(':enabled')).waitFor();
    await meanwhile();
    const before = cluster.journal();
    await button(name, dialog()).click();
    await see(refusal, dialog().getByRole('alert'));
    await see(preview, dialog());
    await eventually(() => errors.length > 0);
    expect([errors.splice(0), cluster.journal()]).toEqual([[expect.stringContaining('409')], before]);
  }

  await open('deployments/shop');
  await button('Scale…').click();
  await page.getByLabel('New count').fill('7');
  await see('1 to create', dialog());
  await confirmStale('Scale', () => scale(10), /delete web\/\d/, '3 to delete');
  await expectAccessible();
  await confirm('Scale');
  await see('7 of 7 healthy');

  await done(cluster.deploy(shop('2')));
  await button('Roll back…').click();
  await confirmStale('Roll back', () => done(cluster.deploy(shop('3'))), /another spec/, /^\+ +version: .?2/);
  await button('Cancel', dialog()).click();

  await open('fleet');
  await page.locator('[data-host=z1-a]').click();
  await button('Drain…').click();
  await confirmStale('Drain', () => scale(9), /replace shop\/web/, '5 instances to move');
  await button('Cancel', dialog()).click();
  await scale(6);
});

slow('previews what becomes of disks, and will not confirm what protect_disks refuses', async () => {
  const vault = (more: object) =>
    manifestOf([group({ persistent_disk: 1024, azs: ['z3'], ...more })], { name: 'vault' });
  await done(cluster.deploy(vault({ instances: 2 })));
  const [, { disk }] = await cluster.instances('vault');
  await done(cluster.deploy(vault({})));
  await done(cluster.deploy(vault({ protect_disks: true })));
  await open('deployments/vault');
  await button('Scale…').click();
  await page.getByLabel('New count').fill('2');
  await see(new RegExp(`web/1 starts on an empty disk.*${disk}`), dialog());
  await page.getByLabel('New count').fill('0');
  await see(/web\/0 without its disk.*protect_disks/, dialog());
  expect(await button('Scale', dialog()).isDisabled()).toBe(true);
  await button('Cancel', dialog()).click();
  await open('fleet');
  await done(cluster.deploy(vault({})));
  await done(cluster.change({ type: 'delete-deployment' }, 'vault'));
});

it('reads a refusal and a placement as funnels', async () => {
  const huge = manifestOf(
    [group({ vm_type: undefined, vm_resources: { cpu: 1, ram: 40_000, ephemeral_disk_size: 1024 } })],
    { name: 'huge' },
  );
  const { id } = await cluster.onBus(async (bus) => {
    const client = BilletClient.over(bus);
    return client.follow(
      await client.submit({
        id: 'too-big',
        type: 'deploy',
        deployment: 'huge',
        manifest: { file: { name: 'huge.yml', text: JSON.stringify(huge) } },
      }),
    );
  });
  await open('why/shop/web/0');
  await see('(chosen)');
  await expectAccessible('why');
  const refusal = page.getByRole('article');
  await see('Nearest: z1-a has only 32,768 MiB in all, of the 40,000 asked', refusal);
  expect((await refusal.locator('.funnel > li > span:not(.stage)').allTextContents()).at(-1)).toMatch(
    /ruled out, 0 left/,
  );
  await expectAccessible();
  await refusal.getByRole('link').click();
  await see(`Task ${id}`);
  await see('For this one VM');
  await open('tasks');
  await see('drain z1-b');
  await expectAccessible();
});

slow('begins a migration, shows its progress, and calls it off', async () => {
  await done(cluster.deploy({ ...manifest({ azs: ['z3'], persistent_disk: 1024 }, 'large'), name: 'store' }));
  await open('deployments/store');
  await button('Migrate…').click();
  await see('live, copying up to 3,584 MiB', dialog());
  await button('Migrate', dialog()).click();
  await see(/\d+ of 3,584 MiB, 1 MiB\/s, 1h left/);
  await expectAccessible();
  await button('Call off…').click();
  await button('Call off', dialog()).click();
  await eventually(async () => (await cluster.json('migrations')).length === 0);
  expect(await cluster.json('-d', 'store', 'tasks')).toContainEqual(
    expect.objectContaining({ command: 'migrate', error: expect.stringContaining('cancelled its migration') }),
  );
  await open('tasks');
  await page.reload();
  await done(cluster.change({ type: 'delete-deployment' }, 'store'));
});

slow('takes a snapshot, restores it after its plan, deletes it, and shows a schedule that fails', async () => {
  await done(cluster.deploy({ ...manifest({ azs: ['z3'], persistent_disk: 1024 }), name: 'store' }));
  await open('deployments/store');
  await button('Snapshot…').click();
  await button('Snapshot', dialog()).click();
  await open('storage');
  await see('1,024 MiB, full');
  await expectAccessible();
  const [snapshot] = await cluster.snapshots();

  await button('Restore…').click();
  await see(`Disk ${snapshot!.disk} of web/0`, dialog());
  await button('Restore', dialog()).click();
  await eventually(() => cluster.journal().some((one) => one.restored_from === snapshot!.id));
  await button('Delete…').click();
  await button('Delete', dialog()).click();
  await see('There are no snapshots.');

  await page.route('**/snapshot-schedules*', (route) =>
    route.fulfill({
      json: [{ deployment: 'store', instance: 'web/0', failures: 2, error: HOSTILE, last_taken_at: null }],
    }),
  );
  await page.reload();
  await see(`store/web/0 has failed 2 times in a row: ${SHOWN}`);
  await page.unrouteAll();
  await done(cluster.change({ type: 'delete-deployment' }, 'store'));
});

it('says that it is disconnected, keeps what it knew, and recovers', async () => {
  await open('deployments/shop');
  await button('Scale…').waitFor();
  const { pid } = JSON.parse(readFileSync(`${cluster.home}/cluster.json`, 'utf8'));
  process.kill(pid, 'SIGSTOP');
  try {
    await see('Disconnected.');
    await see('6 of 6 healthy');
    expect(await button('Scale…').count()).toBe(0);
  } finally {
    process.kill(pid, 'SIGCONT');
  }
  await button('Scale…').waitFor();
  expect(await page.getByText('Disconnected.').count()).toBe(0);
});

it('offers a viewer no action, names what does not exist, and signs out one whose token is revoked', async () => {
  const { token } = await cluster.json<{ token: string }>('issue-credentials', 'viewer', 'night-shift');
  await eventually(
    async () => (await fetch(`${cluster.api}/v1/session`, { headers: { authorization: `Bearer ${token}` } })).ok,
  );
  await button('Sign out').click();
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
  await see('night-shift (viewer)');
  await see('6 of 6 healthy');
  expect(await page.locator('[aria-haspopup=dialog]').count()).toBe(0);
  expect(errors).toEqual([]);
  await open('deployments/none');
  await see('There is no deployment none.');
  await cluster.ok('revoke-credentials', 'viewer', 'night-shift');
  await see('That token is no longer valid.');
  await page.close();
  expect(errors.splice(0).filter((text) => !/status of 40[14]/.test(text))).toEqual([]);
});
