import type { Bus } from '@billet/bus';
import { bestMatches, imageName, type Match, matchIn, thousands } from '@billet/contracts';
import { describeHostState } from '@billet/narration';
import { REPLAY_MS } from './client';

const NEWEST_TASKS = 10_000;

/**
 * Finds everything that has the text in one of its names. With `at`, the hosts and instances are those of that time.
 */
export async function search(bus: Bus, text: string, at: number | null = null): Promise<Match[]> {
  const [deployed, hosts, disks, { images }, tasks] = await Promise.all([
    bus.ask('search', { text, at }, REPLAY_MS),
    bus.team === null ? bus.ask('hosts', { at }, REPLAY_MS) : [],
    bus.ask('disks', {}),
    bus.ask('catalog', {}),
    bus.ask('fleetTasks', { limit: NEWEST_TASKS }),
  ]);
  const one = (
    kind: Match['kind'],
    name: string,
    names: string[],
    more: Pick<Match, 'detail'> & Partial<Match>,
  ): Match[] => {
    const match = matchIn([name, ...names], text.trim());
    return match ? [{ kind, name, deployment: null, host: null, ...more, ...match }] : [];
  };
  return bestMatches([
    ...deployed,
    ...hosts.flatMap((host) =>
      one('host', host.name, [host.az, ...host.aggregates], { host: host.name, detail: describeHostState(host) }),
    ),
    ...disks.flatMap(({ id, instance, deployment, host, size, orphaned_at: orphanedAt }) =>
      // A disk that is in use is found through its instance, so only orphans are listed here.
      orphanedAt === null
        ? []
        : one('disk', id, [instance], { deployment, host, detail: `orphaned, ${thousands(size)} MiB` }),
    ),
    ...images.flatMap((image) => one('image', imageName(image), [image.sha256], { detail: image.format })),
    ...tasks.reverse().flatMap(({ id, description }) => one('task', id, [], { detail: description })),
  ]);
}
