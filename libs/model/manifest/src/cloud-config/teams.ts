import { type CloudConfig, LIMITS, type Team, thousands } from '@billet/contracts';
import type { z } from 'zod';
import { given, integer, label, listOrOne, maybe, name } from '../schema/fields';
import type { Reader } from '../schema/reader';
import { lookUp, requireUnique } from '../schema/references';
import { section } from '../schema/sections';

/* The cloud config's sections on who may use what, and how much. */

const count = maybe(integer(0, 2 ** 40));
export const quotaSchema = section({
  deployment: maybe(name),
  team: maybe(name),
  instances: count,
  cpu: count,
  ram: count,
  disk: count,
});

const names = maybe(listOrOne(label));
export const teamSchema = section({
  name,
  networks: names,
  vm_types: names,
  disk_types: names,
  backends: maybe(listOrOne(name)),
});

const KINDS = { networks: 'network', vm_types: 'VM type', disk_types: 'disk type' };

type Written = Record<keyof typeof KINDS, readonly { readonly name: string }[]> & {
  readonly teams: readonly z.infer<typeof teamSchema>[];
  readonly quotas: readonly z.infer<typeof quotaSchema>[];
};

export function checkTeams(reader: Reader, written: Written): void {
  const { teams, quotas } = written;
  requireUnique(
    reader,
    teams.map((team) => team.name),
    (position) => ['teams', position, 'name'],
  );
  teams.forEach((team, position) => {
    for (const key of Object.keys(KINDS) as (keyof typeof KINDS)[])
      team[key]?.forEach((one, at) => lookUp(reader, ['teams', position, key, at], one, KINDS[key], written[key]));
  });
  for (const key of ['deployment', 'team'] as const) {
    const owned = quotas.flatMap((quota, position) =>
      quota[key] === undefined ? [] : { owner: quota[key], position },
    );
    requireUnique(
      reader,
      owned.map(({ owner }) => owner),
      (at) => ['quotas', owned[at]?.position ?? 0, key],
    );
  }
  quotas.forEach(({ deployment, team, disk, instances = 0 }, position) => {
    const path = ['quotas', position];
    if ((deployment === undefined) === (team === undefined))
      reader.fail(path, 'needs deployment or team, and not both');
    else if (team !== undefined) lookUp(reader, [...path, 'team'], team, 'team', teams);
    else if (disk !== undefined) reader.warn([...path, 'disk'], "is ignored, since only a team's quota limits disks");
    if (deployment !== undefined && instances > LIMITS.instancesPerDeployment)
      reader.fail(
        [...path, 'instances'],
        `is more than a deployment can have, which is ${thousands(LIMITS.instancesPerDeployment)}`,
      );
  });
}

export const deploymentQuotasOf = ({ quotas }: Written): CloudConfig['quotas'] =>
  quotas.flatMap(({ deployment, instances, cpu, ram }) =>
    deployment === undefined ? [] : { ...given({ instances, cpu, ram }), deployment },
  );

export const teamsOf = ({ teams, quotas }: Written): Team[] =>
  teams.map(({ name: team, networks, vm_types: vmTypes, disk_types: diskTypes, backends }) => {
    const found = quotas.find((one) => one.team === team);
    const quota = found && given({ instances: found.instances, cpu: found.cpu, ram: found.ram, disk: found.disk });
    return { name: team, ...given({ networks, vmTypes, diskTypes, backends, quota }) };
  });
