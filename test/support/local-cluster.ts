import { join } from 'node:path';
import { CliOperator } from './cli-operator';
import { cloudConfig, fleet } from './fixtures';
import { DONE } from './operator';

/** A cluster from `billet up`. */
export class LocalCluster extends CliOperator {
  address = { url: '', user: '', password: '' };
  api = '';
  backends: Record<string, string> = {};
  store = join(this.home, 'events.db');

  static async simulating(fleetFile: object = fleet(), config: object = cloudConfig()) {
    const cluster = new LocalCluster();
    await cluster.up('--simulate', cluster.write(fleetFile));
    expect(await cluster.configure(config)).toEqual(DONE);
    return cluster;
  }

  async up(...flags: string[]) {
    const { nats, api, user, token, backends } = JSON.parse(await this.ok('--json', 'up', '--detach', ...flags));
    this.address = { url: nats, user, password: token };
    this.api = api;
    this.backends = backends;
  }

  async close() {
    await this.ok('down');
    this.removeFolder();
  }
}
