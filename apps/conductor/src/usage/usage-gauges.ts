import type { UsageView } from '@billet/contracts';
import { Metrics } from '@billet/service';
import { usageView } from '@billet/usage';
import { Inject, Injectable } from '@nestjs/common';
import { Deployments } from '../deployments';
import { Usage } from './usage';

const MIB = 2 ** 20;

type Field = { [Key in keyof UsageView]: UsageView[Key] extends number | null ? Key : never }[keyof UsageView];

const GAUGES: readonly (readonly [name: string, field: Field, unit: number, help: string])[] = [
  ['cpus', 'cpu', 1, "A measured VM's vCPUs."],
  ['cpu_used_ratio', 'cpu_percent', 0.01, 'The share of them that it uses.'],
  ['memory_bytes', 'ram', MIB, 'Its memory.'],
  ['memory_used_ratio', 'ram_percent', 0.01, 'The share of its memory that its guest uses.'],
  ['root_size_bytes', 'root_size', MIB, 'The size of its root disk.'],
  ['root_used_bytes', 'root_used', MIB, 'What it has written to its root disk.'],
  ['disk_size_bytes', 'disk_size', MIB, 'The size of its persistent disk.'],
  ['disk_used_bytes', 'disk_used', MIB, 'What its persistent disk takes on the host.'],
  ['read_bytes_per_second', 'read_bytes_per_second', 1, 'What it reads from its disks.'],
  ['written_bytes_per_second', 'written_bytes_per_second', 1, 'What it writes to them.'],
  ['received_bytes_per_second', 'received_bytes_per_second', 1, 'What it receives on bridged networks.'],
  ['sent_bytes_per_second', 'sent_bytes_per_second', 1, 'What it sends on them.'],
];

/** Prometheus gauges of what each VM uses. */
@Injectable()
export class UsageGauges {
  /** One scrape's rows, which all of the gauges read. */
  private rows: UsageView[] | null = null;

  constructor(
    @Inject(Metrics) metrics: Metrics,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(Usage) private readonly usage: Usage,
  ) {
    for (const [name, field, unit, help] of GAUGES)
      metrics.gauge(`billet_vm_${name}`, help, ['deployment', 'group', 'index', 'host'], () =>
        this.views().flatMap(({ deployment, group, index, host, [field]: value }) =>
          value === null ? [] : [[{ deployment, group, index: String(index), host }, value * unit] as const],
        ),
      );
  }

  private views(): UsageView[] {
    if (this.rows) return this.rows;
    setImmediate(() => (this.rows = null));
    const states = [...this.deployments.all()].flatMap(({ leadingCore }) => leadingCore?.state ?? []);
    return (this.rows = states.flatMap((state) => this.usage.measuredIn(state).map(usageView)));
  }
}
