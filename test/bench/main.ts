import { age } from './age';
import { beside, previews, whatIf } from './previews';
import { saturated } from './saturated';
import { boot } from './boot';
import { commands, plans } from './cluster';
import { consolidation } from './consolidation';
import { dashboard } from './dashboard';
import { failover } from './failover';
import { migration } from './migration';
import { names } from './names';
import { novaDifferential } from './nova-differential';
import { peers, teams } from './peers';
import { idleAgent, recovery, restart, scale } from './scale';
import { snapshots } from './snapshots';
import { drains, reactions } from './reactions';
import { largeFleet, placement } from './placement';

const BENCHMARKS = new Map<string, () => unknown>(
  Object.entries({
    placement,
    commands,
    plans,
    boot,
    migration,
    snapshots,
    failover,
    reactions,
    drains,
    consolidation,
    names,
    dashboard,
    peers,
    teams,
    scale,
    restart,
    previews,
    'what-if': whatIf,
    beside,
    age,
    saturated,
    'idle-agent': idleAgent,
    recovery,
    'large-fleet': largeFleet,
    'nova-differential': novaDifferential,
  }),
);

for (const name of process.argv.length > 2
  ? process.argv.slice(2)
  : [
      'placement',
      'commands',
      'plans',
      'boot',
      'reactions',
      'drains',
      'consolidation',
      'peers',
      'teams',
      'scale',
      'restart',
      'previews',
      'what-if',
      'beside',
      'age',
      'saturated',
      'idle-agent',
      'dashboard',
    ]) {
  const run = BENCHMARKS.get(name);
  if (!run) throw new Error(`There is no benchmark ${name}. There are: ${[...BENCHMARKS.keys()].join(', ')}.`);
  await run();
}
