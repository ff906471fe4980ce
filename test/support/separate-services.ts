import { join, resolve } from 'node:path';
import type { Running } from './billet';
import { CliOperator } from './cli-operator';
import { journalOfHosts } from './evidence';
import { guestsUnder } from './guest-processes';
import { eventually } from './wait';

/** A fleet as it is really run: each service a process of its own, from `billet serve`. */
export class SeparateServices extends CliOperator {
  readonly address;
  private readonly processes = new Map<string, { args: string[]; running: Running }>();

  constructor(
    natsUrl: string,
    readonly store: string,
  ) {
    super({ BILLET_NATS_URL: natsUrl, BILLET_STORE: store });
    this.address = { url: natsUrl };
  }

  dataOf(host: string) {
    return join(this.folder, 'hosts', host);
  }

  override journal() {
    return [...super.journal(), ...journalOfHosts([...this.processes.keys()].map((name) => this.dataOf(name)))];
  }

  /** The services take the path of a SQLite store from their own folder. */
  override evidence(store = this.store) {
    return super.evidence(store.includes('://') ? store : resolve(this.folder, store));
  }

  async serve(name: string, ...args: string[]) {
    const running = this.start('serve', ...args);
    this.processes.set(name, { args, running });
    await eventually(() => running.output.stderr.includes('"msg":"ready"') || running.child.exitCode !== null);
    if (running.child.exitCode !== null) throw new Error(`${name} did not start:\n${running.output.stderr}`);
  }

  async serveControlPlane(...schedulerFlags: string[]) {
    await Promise.all([
      this.serve('conductor', 'conductor'),
      this.serve('scheduler', 'scheduler', ...schedulerFlags),
      this.serve('health-signal', 'health-signal'),
    ]);
  }

  serveAgent(name: string, az: string, ...flags: string[]) {
    return this.serve(name, 'compute-agent', '--name', name, '--az', az, '--data', this.dataOf(name), ...flags);
  }

  async serveSimulated(fleetFile: object) {
    const simulate = ['--simulate', this.write(fleetFile)];
    await Promise.all([
      this.serveControlPlane(...simulate),
      this.serve('agent', 'compute-agent', '--data', this.home, ...simulate),
    ]);
  }

  untilHosts(count: number) {
    return this.onBus((bus) =>
      eventually(async () => (await bus.ask('hosts', {})).filter(({ state }) => state === 'up').length === count),
    );
  }

  logOf(name: string) {
    return this.processes.get(name)!.running.output.stderr;
  }

  /** The replicas that it last said it shares work with. */
  replicasOf(name: string) {
    return (
      this.logOf(name)
        .match(/"replicas":\[[^\]]*\]/g)
        ?.at(-1)
        ?.match(/\w+-\w+/g) ?? []
    );
  }

  exitOf(name: string) {
    return this.processes.get(name)!.running.child.exitCode;
  }

  signal(name: string, signal: NodeJS.Signals) {
    this.processes.get(name)!.running.child.kill(signal);
  }

  async kill(name: string) {
    this.logbook.disturb('unreachable', null, Date.now());
    this.signal(name, 'SIGKILL');
    await this.processes.get(name)!.running.ended;
  }

  async restart(name: string) {
    await this.serve(name, ...this.processes.get(name)!.args);
    this.logbook.restore('unreachable', null, Date.now());
  }

  async close() {
    await Promise.all([...this.processes.keys()].map((name) => this.kill(name)));
    for (const pid of guestsUnder(this.folder).values()) process.kill(pid, 'SIGKILL');
    this.removeFolder();
  }
}
