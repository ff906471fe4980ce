import type { Filter } from '../filter';
import type { Host } from '../host';

function obstacleOf({ name, cordoned, silent }: Host): { cause: string; remedy: string } {
  if (cordoned) return { cause: 'is cordoned', remedy: `uncordon ${name}` };
  if (silent) return { cause: 'has stopped sending heartbeats', remedy: `bring the agent on ${name} back` };
  return { cause: 'has a full disk', remedy: `make room in the data folder of ${name}` };
}

export const compute: Filter = {
  name: 'Compute',
  fixed: true,
  // A fixed filter may read `home`, because a demand that has one never uses the cached verdicts.
  admits: (host, { home }) => !host.silent && !host.facts.diskFull && (!host.cordoned || host.name === home),
  explain: (host) => `${host.name} ${obstacleOf(host).cause}`,
  remedy: (host) => obstacleOf(host).remedy,
};
