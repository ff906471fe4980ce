import { spawn } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { BenchFleet } from './fleet';
import { seconds, table } from './report';

const INSTANCES = 30_000;
const SHARED = ['conductor', 'scheduler', 'health-signal'];
/** Long enough for every replica to have met the others. */
const MEET_MS = 3000;

/** Deploys and rolls a large group under two replicas of each service, with every core taken, and counts failovers. */
export function saturated(): Promise<void> {
  return BenchFleet.run(INSTANCES / 10, async (fleet) => {
    await Promise.all(SHARED.map((service) => fleet.serve(service, `second ${service}`)));
    await setTimeout(MEET_MS);
    const changes = (): number =>
      [...fleet.services.values()].reduce(
        (sum, { output }) => sum + output.stderr.split('the replicas have changed').length,
        0,
      );
    const before = changes();
    const burners = Array.from({ length: availableParallelism() }, () => spawn(process.execPath, ['-e', 'for (;;);']));
    try {
      const spent = await seconds(async () => {
        for (const version of ['1', '2'])
          await fleet.carryOut(fleet.deployment('large', INSTANCES, version, { update: { max_in_flight: '50%' } }));
      });
      table(
        'With every core saturated',
        ['Seconds of work', 'Times that any replica saw the members change'],
        [[spent, changes() - before]],
      );
    } finally {
      for (const burner of burners) burner.kill();
    }
  });
}
