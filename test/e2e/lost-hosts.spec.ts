import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { brokenPromises } from '../checker';
import { done } from '../cases/case';
import { cloudConfig, fleet, group, host, manifestOf, ZONES } from '../support/fixtures';
import { LocalCluster } from '../support/local-cluster';
import { eventually } from '../support/wait';

it('fences a host that does not come back, heals what it can, and takes an operator through the rest', async () => {
  const hosts = ZONES.flatMap((az) => [host(`${az}-a`, az), host(`${az}-b`, az)]);
  const cluster = await LocalCluster.simulating(
    fleet(hosts),
    cloudConfig({ scheduler: { algorithm: 'first-fit' }, health: { host_timeout: '4s' } }),
  );
  const where = async () =>
    (await cluster.instances()).map(({ group: name, state, host: on }) => `${name} ${state} ${on}`).join(', ');
  try {
    const fixed = group({ name: 'gateway', networks: [{ name: 'wide', static_ips: '10.9.0.10' }] });
    await done(cluster.deploy(manifestOf([group({ name: 'db', persistent_disk: 1024 }), fixed, group()])));
    await cluster.ok('healing', 'off');
    await cluster.ok('down');
    // It fails the first time, and holds a secret.
    const command = 'echo "$1 $BILLET_HOST" >>fenced; [ "$(wc -l <fenced)" -gt 1 ] # hunter2';
    await cluster.up('--simulate', cluster.write(fleet(hosts.slice(1))), '--fence-command', command);
    await eventually(async () => (await where()) === 'db unknown z1-a, gateway unknown z1-a, web unknown z1-a');
    expect((await cluster.run('instances')).stderr).toMatch('healing is off');

    await cluster.ok('healing', 'on');
    await eventually(async () => (await where()) === 'db unknown z1-a, gateway running z1-b, web running z1-b');
    expect(await cluster.json('healing')).toMatchObject({ on: true, silent_hosts: [{ name: 'z1-a', fate: 'fenced' }] });
    expect(readFileSync(join(cluster.home, 'fenced'), 'utf8')).toBe('z1-a z1-a\n'.repeat(2));
    const events = await cluster.ok('events');
    expect(events).toMatch('cannot fence z1-a: the fence command exited with 1');
    expect(events + readFileSync(join(cluster.home, 'billet.log'), 'utf8')).not.toMatch('hunter2');

    await cluster.ok('-n', 'forget-host', 'z1-a');
    expect(await cluster.ok('disks')).toMatch('z1-a (lost)');
    await done(cluster.change({ type: 'recreate', group: 'db', instance: '0', freshDisk: true }));
    expect(await where()).toBe('db running z1-b, gateway running z1-b, web running z1-b');
    // `down` stood in for a power cut.
    const journal = cluster
      .journal()
      .map((one) => (one.action === 'stop' ? { ...one, action: 'crash' as const } : one));
    expect(brokenPromises({ ...(await cluster.evidence()), journal })).toEqual([]);
  } finally {
    await cluster.close();
  }
});
