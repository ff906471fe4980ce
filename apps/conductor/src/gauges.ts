import type { Finding, ScheduleView } from '@billet/contracts';
import { type DeploymentCore, deploymentView, scheduleViews } from '@billet/deployment';
import { describeFailingSchedule } from '@billet/narration';
import { Metrics, SelfChecks } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { Deployments } from './deployments';

/** As many as `billet doctor` shows of one replica. */
const MOST_FINDINGS = 20;

/** Prometheus gauges and `billet doctor`'s findings for the deployments that this replica leads. */
@Injectable()
export class Gauges {
  constructor(
    @Inject(Metrics) metrics: Metrics,
    @Inject(SelfChecks) selfChecks: SelfChecks,
    @Inject(Deployments) deployments: Deployments,
  ) {
    const led = (): DeploymentCore[] => [...deployments.all()].flatMap(({ leadingCore }) => leadingCore ?? []);
    const ofGroups = (field: 'wanted' | 'healthy' | 'floor' | 'growing', help: string): void =>
      metrics.gauge(`billet_group_${field}`, help, ['deployment', 'group'], () =>
        led().flatMap((core) =>
          core.budgets().map((one) => [{ deployment: one.deployment, group: one.group }, one[field]] as const),
        ),
      );
    ofGroups('wanted', 'Instances that a group should have.');
    ofGroups('healthy', 'Its healthy instances.');
    ofGroups('floor', 'The fewest that it may be taken down to.');
    ofGroups('growing', 'Its instances that are being added, and have yet to turn healthy.');
    metrics.gauge(
      'billet_rollout_remaining',
      'Instances that an unfinished rollout has left.',
      ['deployment', 'state'],
      () =>
        led().flatMap(({ state }) => {
          if (state.rollout.phase === 'complete') return [];
          const { name, rollout, to_update: left } = deploymentView(state);
          return rollout === 'complete' ? [] : [[{ deployment: name, state: rollout }, left] as const];
        }),
    );
    const schedules = (): ScheduleView[] => led().flatMap(({ state }) => scheduleViews(state));
    const ofSchedules = (name: string, help: string, value: (one: ScheduleView) => number): void =>
      metrics.gauge(`billet_snapshot_${name}`, help, ['deployment', 'instance'], () =>
        schedules().map((one) => [{ deployment: one.deployment, instance: one.instance }, value(one)] as const),
      );
    ofSchedules('failures', 'Scheduled snapshots of an instance that have failed in a row.', (one) => one.failures);
    ofSchedules('last_success_timestamp_seconds', 'When its last scheduled one was taken, or 0.', (one) =>
      one.last_taken_at === null ? 0 : Date.parse(one.last_taken_at) / 1000,
    );
    const failing = (): Finding[] =>
      schedules()
        .filter(({ failures }) => failures > 0)
        .slice(0, MOST_FINDINGS)
        .map((one) => ({ check: 'backups', level: 'fail', text: describeFailingSchedule(one).slice(0, 2000) }));
    selfChecks.add('backups', () => Promise.resolve(failing()), 'part');
    metrics.gauge('billet_deployments', 'Deployments that this replica leads.', [], () => [
      [{}, led().filter(({ state }) => state.exists).length],
    ]);
  }
}
