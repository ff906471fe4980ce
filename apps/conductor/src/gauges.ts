import type { DeploymentCore } from '@billet/deployment';
import { Metrics } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { Deployments } from './deployments';

/** Prometheus gauges for the deployments that this replica leads. */
@Injectable()
export class Gauges {
  constructor(@Inject(Metrics) metrics: Metrics, @Inject(Deployments) deployments: Deployments) {
    const led = (): DeploymentCore[] => [...deployments.all()].flatMap(({ leadingCore }) => leadingCore ?? []);
    const ofGroups = (field: 'wanted' | 'healthy' | 'floor', help: string): void =>
      metrics.gauge(`billet_group_${field}`, help, ['deployment', 'group'], () =>
        led().flatMap((core) =>
          core.budgets().map((one) => [{ deployment: one.deployment, group: one.group }, one[field]] as const),
        ),
      );
    ofGroups('wanted', 'Instances that a group should have.');
    ofGroups('healthy', 'Its healthy instances.');
    ofGroups('floor', 'The fewest that it may be taken down to.');
    metrics.gauge('billet_deployments', 'Deployments that this replica leads.', [], () => [
      [{}, led().filter(({ state }) => state.exists).length],
    ]);
  }
}
