import { isoTime, type ScheduleView } from '@billet/contracts';
import { type Deployment, labelOf } from '../state/state';
import { inListOrder } from './views';

export const scheduleViews = ({ name, groups }: Deployment): ScheduleView[] =>
  [...groups.values()].flatMap(({ spec, instances }) => {
    const schedule = spec.snapshots?.schedule;
    if (!schedule) return [];
    return [...instances]
      .filter(({ disk }) => disk !== null)
      .sort(inListOrder)
      .map((instance) => {
        const { scheduled, failing } = instance.snapshots;
        return {
          deployment: name,
          instance: labelOf(instance),
          every_ms: schedule.everyMs,
          keep: schedule.keep,
          last_taken_at: scheduled && scheduled.disk === instance.disk?.id ? isoTime(scheduled.at) : null,
          failures: failing?.count ?? 0,
          error: failing?.error ?? null,
        };
      });
  });
