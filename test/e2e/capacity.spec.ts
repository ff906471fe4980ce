import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { done } from '../cases/case';
import { BILLET } from '../support/billet';
import { launchBrowser } from '../support/browser';
import { Dashboard } from '../support/dashboard';
import { cloudConfig, fleet, group, host, manifestOf } from '../support/fixtures';
import { LocalCluster } from '../support/local-cluster';
import { startPrometheus } from '../support/prometheus';
import { freePort } from '../support/servers';
import { eventually } from '../support/wait';

/* One simulated cluster, with the real CLI, Prometheus, Ansible and browser. Each test goes on from the last. */

const cluster = new LocalCluster();
const HOSTS = ['h1', 'h2', 'h3'].map((name) => host(name, 'z1', { ram: 12288 }));
const TEMPLATE = 'big {{ 6 * 7 }}';
const type = (name: string, cpu: number, ram: number) => ({ name, cloud_properties: { cpu, ram, disk: 2048 } });
const shop = (instances: number) =>
  cluster.write(manifestOf([group({ instances, vm_type: TEMPLATE })], { name: 'my-shop' }));
let metrics: string;
let flags: string[];

beforeAll(async () => {
  metrics = `127.0.0.1:${await freePort()}`;
  flags = ['--simulate', cluster.write(fleet(HOSTS)), '--listen', metrics];
  await cluster.up(...flags);
  await done(
    cluster.configure(
      cloudConfig({ health: { host_timeout: '10m' }, vm_types: [type('small', 1, 1024), type(TEMPLATE, 4, 4096)] }),
    ),
  );
  await cluster.ok('-n', 'deploy', shop(6));
});

afterAll(() => cluster.close());

it('answers what-if, and warns in the plan that takes the spare room, and in no later one', async () => {
  expect(await cluster.run('what-if', '--lose-any-host')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('every group gets back'),
  });
  expect(await cluster.json('scale', 'web', '5', '--dry-run')).not.toHaveProperty('loss_warning');
  expect(await cluster.ok('plan', shop(7))).toMatch(
    /Warning: After this change the fleet could not recover from losing any one of h1, h2, h3/,
  );
  await cluster.ok('-n', 'scale', 'web', '7');
  expect(await cluster.json('scale', 'web', '8', '--dry-run')).not.toHaveProperty('loss_warning');
  expect(await cluster.run('what-if', '--lose-host', 'h2')).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/would stay down[^]*add 1 host to zone z1/),
  });
  const bad = await Promise.all([
    cluster.run('what-if'),
    cluster.run('simulate', 'load', 'web', '--cpu', '0.8'),
    cluster.run('simulate', 'load', 'wbe', '--cpu', '8'),
  ]);
  expect(bad.map(({ status }) => status)).toEqual([2, 2, 1]);
});

it('gives the real ansible-inventory its groups, and no template', () => {
  const script = join(
    cluster.folder,
    cluster.write(`#!/bin/sh\nexec ${process.execPath} ${BILLET} inventory "$@"\n`, 'hosts.sh'),
  );
  chmodSync(script, 0o755);
  const env = { ...cluster.env, HOME: cluster.folder, LC_ALL: 'C.UTF-8', ANSIBLE_INVENTORY_UNPARSED_FAILED: '1' };
  const read = JSON.parse(execFileSync('ansible-inventory', ['-i', script, '--list'], { env, encoding: 'utf8' }));
  expect(read.my_shop_web.hosts).toHaveLength(7);
  expect(read._meta.hostvars['0.web.my-shop.billet']).toMatchObject({
    ansible_host: expect.stringMatching(/^10\.1\./),
    billet_index: 0,
    billet_vm_type: { __ansible_unsafe: TEMPLATE },
  });
});

it('has no readings until a load is simulated, stores none, and keeps their summary through a restart', async () => {
  const heads = () => cluster.onBus((bus) => bus.ask('heads', {}));
  expect(await cluster.json('usage')).toEqual([]);
  // Only what a sender with a name asks is audited.
  await cluster.ok('issue-credentials', 'operator', 'night');
  const asNight = (...args: string[]) => cluster.ok('--credentials', 'night.json', ...args);
  await eventually(() => asNight('hosts'));
  const before = await heads();
  await asNight('simulate', 'load', 'web', '--cpu', '10%', '--ram', '20%');
  const advice = await eventually(async () => (await cluster.json('recommend', '--min-history', '10s'))[0]);
  expect(advice).toMatchObject({
    deployment: 'my-shop',
    group: 'web',
    vm_type: TEMPLATE,
    recommended: 'small',
    frees: { cpu: 21, ram: 21504 },
  });
  expect(await cluster.ok('usage')).toMatch(/my-shop\/web\/6 +h\d +10% of 4 +20% of 4,096/);
  expect(await cluster.ok('recommend')).toMatch(
    /Too little history, under --min-history 24h: my-shop\/web \(\d+ seconds\)/,
  );
  expect(await heads()).toEqual(before);
  expect((await cluster.json('audit')).at(-1)).toMatchObject({
    command: 'simulate',
    actor: 'night',
    detail: expect.stringMatching('"cpu"'),
  });

  await cluster.ok('down');
  await cluster.up(...flags);
  const [after] = await cluster.onBus((bus) => bus.ask('recommendations', { minHistoryMs: 0 }));
  expect(after!.history_ms).toBeGreaterThanOrEqual(advice.history_ms as number);
});

it("is scraped by a real Prometheus, which finds its guests, and has every metric that the rules and Grafana's panels name", async () => {
  // The spare room is worked out at the first scrape, so every VM has to be back by then.
  await eventually(async () => (await cluster.json('usage')).length === 7);
  const discovery = {
    url: `${cluster.api}/v1/discovery/prometheus?port=9100`,
    authorization: { type: 'Bearer', credentials: cluster.address.password },
  };
  // The guests are simulated, so their addresses are only listed, and never scraped.
  const guests = {
    job_name: 'guests',
    http_sd_configs: [discovery],
    relabel_configs: [{ action: 'drop', regex: '.*' }],
  };
  const prometheus = await startPrometheus(cluster, [
    { job_name: 'billet', static_configs: [{ targets: [metrics] }] },
    guests,
  ]);
  try {
    const found = await eventually(async () =>
      [(await prometheus.get('targets')).data.droppedTargets].find((all) => all.length > 0),
    );
    expect(found.map((one) => one.discoveredLabels.__address__).sort()).toEqual(
      (await cluster.json('instances')).map(({ ips }) => `${ips[0]}:9100`).sort(),
    );
    await eventually(
      async () =>
        (
          await prometheus.query(
            'count(billet_vm_memory_used_ratio == 0.2) == 7 and on() billet_hosts_without_spare_room == 3',
          )
        ).length > 0,
    );

    const [rules, panels] = ['prometheus/alerts.yml', 'grafana/billet.json'].map((file) =>
      readFileSync(`infra/${file}`, 'utf8'),
    );
    const served = await (await fetch(`http://${metrics}/metrics`)).text();
    expect(
      [...new Set(`${rules} ${panels}`.match(/billet_\w+/g))].filter((name) => !served.includes(`# TYPE ${name} `)),
    ).toEqual([]);
    for (const { expr } of JSON.parse(panels!).panels.flatMap((panel) => panel.targets))
      expect(await prometheus.query(expr.replaceAll('$deployment', '.*'))).toBeDefined();

    const firing = () => prometheus.query('ALERTS{alertstate="firing"}');
    expect(await firing()).toEqual([]);
    await done(
      cluster.configure(
        cloudConfig({ health: { host_timeout: '5s' }, vm_types: [type('small', 1, 1024), type(TEMPLATE, 4, 4096)] }),
      ),
    );
    await cluster.ok('simulate', 'host-off', 'h3');
    await eventually(async () =>
      (await firing()).find(({ metric }) => metric.alertname === 'BilletHostLost' && metric.host === 'h3'),
    );
    await cluster.ok('simulate', 'host-on', 'h3');
    await eventually(async () => (await cluster.json('instances')).every(({ state }) => state === 'running'));
  } finally {
    await prometheus.stop();
  }
});

it('shows capacity and use on the dashboard, and applies a recommendation there', async () => {
  const browser = await launchBrowser();
  try {
    const dashboard = new Dashboard(await browser.newPage(), cluster.api);
    await dashboard.open('capacity?history=0');
    await dashboard.page.locator('[name=token]').fill(cluster.address.password);
    await dashboard.button('Sign in').click();
    for (const words of ['2.8 used · 28 claimed', '1 group cannot get back to its count', '21 vCPU, 21,504 MiB'])
      await dashboard.see(words);
    await dashboard.expectAccessible('capacity');
    await dashboard.button('Resize…').click();
    await dashboard.confirm('Resize');
    await eventually(async () => (await cluster.json('instances')).every((one) => one.vm_type === 'small'));
    await dashboard.open('deployments/my-shop');
    await dashboard.see('CPU: 10%');
    await dashboard.expectAccessible('use');
    expect(dashboard.errors).toEqual([]);
  } finally {
    await browser.close();
  }
});
