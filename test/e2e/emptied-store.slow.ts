import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cloudConfig, fleet, group, manifest, manifestOf } from '../support/fixtures';
import { DONE } from '../support/operator';
import { SeparateServices } from '../support/separate-services';
import { startNats } from '../support/servers';

it("leaves a fleet's VMs alone when its store has been emptied, and says so", async () => {
  const nats = await startNats();
  const services = new SeparateServices(nats.url, 'events.db');
  try {
    await services.serveSimulated(fleet());
    await services.untilHosts(6);
    expect(await services.configure(cloudConfig())).toEqual(DONE);
    expect(await services.deploy(manifestOf([group({ instances: 2 })]))).toEqual(DONE);
    const before = services.journal();
    const stopped = ['conductor', 'scheduler', 'health-signal'];
    await Promise.all(stopped.map((name) => services.kill(name)));
    for (const suffix of ['-wal', '-shm']) rmSync(join(services.folder, `events.db${suffix}`));
    writeFileSync(join(services.folder, 'events.db'), '');
    await Promise.all(stopped.map((name) => services.restart(name)));

    await services.untilHosts(6);
    expect(await services.configure(cloudConfig())).toEqual(DONE);
    const deployed = await services.deploy(manifest());
    expect(deployed).toMatchObject({ ok: false, error: expect.stringContaining('the store has no such deployment') });
    expect(await services.run('doctor')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('that the store does not have: shop'),
    });
    expect(services.journal()).toEqual(before);
  } finally {
    await services.close();
    await nats.stop();
  }
});
