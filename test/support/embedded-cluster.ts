import { join } from 'node:path';
import { BilletClient } from '@billet/client';
import { startLocalCluster } from '../../apps/launcher/src/local-cluster';
import { CliOperator } from './cli-operator';
import { cloudConfig, fileOf, fleet } from './fixtures';

/** What `billet up --simulate` runs, inside the test's own process, which loads it once for all of a file's tests. */
export class EmbeddedCluster extends CliOperator {
  address = { url: '', user: '', password: '' };
  api = '';
  readonly store = join(this.home, 'events.db');
  private stop = async () => {};

  static async simulating(fleetFile: object = fleet(), config: object = cloudConfig(), settings: object = {}) {
    const embedded = new EmbeddedCluster();
    const { cluster, close } = await startLocalCluster(
      embedded.home,
      { format: 1, fleet: fileOf(fleetFile), mongodb: null, balance: [], fenceCommand: null, ...settings },
      new URL('../../dist/', import.meta.url),
    );
    embedded.stop = close;
    embedded.api = cluster.api!;
    embedded.address = { url: cluster.nats, user: cluster.user, password: cluster.token };
    const client = await BilletClient.connect(embedded.address);
    const task = await client
      .submit({ id: 'first', type: 'update-cloud-config', config: { file: fileOf(config) } })
      .finally(() => client.close());
    expect(task.state).toBe('done');
    return embedded;
  }

  async close() {
    await this.stop();
    this.removeFolder();
  }
}
