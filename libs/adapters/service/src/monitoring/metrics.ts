import { Counter, Gauge, Histogram, Registry } from 'prom-client';

export type Sample<Label extends string> = readonly [labels: Record<Label, string>, value: number];

/** One service's Prometheus metrics. */
export class Metrics {
  readonly registry = new Registry();
  private readonly registers = [this.registry];

  readonly messages = new Counter({
    name: 'billet_messages_total',
    help: 'Notices and queries that were handled, by how that ended.',
    labelNames: ['kind', 'outcome'],
    registers: this.registers,
  });
  readonly commands = new Counter({
    name: 'billet_commands_total',
    help: 'Deliveries of commands, by how they ended.',
    labelNames: ['outcome'],
    registers: this.registers,
  });
  readonly requests = new Counter({
    name: 'billet_http_requests_total',
    help: 'Requests to the HTTP API.',
    labelNames: ['route', 'status'],
    registers: this.registers,
  });
  readonly tasks = new Counter({
    name: 'billet_tasks_total',
    help: 'Tasks that ended.',
    labelNames: ['state'],
    registers: this.registers,
  });
  readonly events = new Counter({
    name: 'billet_events_total',
    help: 'Events that were stored.',
    registers: this.registers,
  });
  readonly reloads = new Counter({
    name: 'billet_reloads_total',
    help: 'Decisions that were thrown away, after a lost race or a fault.',
    labelNames: ['cause'],
    registers: this.registers,
  });
  readonly appendSeconds = new Histogram({
    name: 'billet_append_seconds',
    help: 'Time for the store to make a decision durable.',
    registers: this.registers,
  });

  readonly pauseSeconds = new Histogram({
    name: 'billet_migration_pause_seconds',
    help: 'How long a guest stood still in a live migration.',
    registers: this.registers,
  });

  /** A gauge whose value is computed when it is scraped. */
  gauge<Label extends string>(
    name: string,
    help: string,
    labelNames: readonly Label[],
    samples: () => Iterable<Sample<Label>>,
  ): void {
    const gauge: Gauge<Label> = new Gauge({
      name,
      help,
      labelNames,
      registers: this.registers,
      collect: () => {
        gauge.reset();
        for (const [labels, value] of samples()) gauge.inc(labels, value);
      },
    });
  }
}
