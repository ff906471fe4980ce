import {
  type Catalog,
  type DeploymentSpec,
  entry,
  type Image,
  LIMITS,
  type Problem,
  sha256,
  thousands,
} from '@billet/contracts';
import { given } from '../schema/fields';
import type { Document } from '../document/document';
import { render } from '../document/render';
import { child, type Origin, reject, textOf } from '../document/tree';
import { groupSpecOf, type Surroundings } from './group';
import { checkBlueGreen, checkStrictGroups } from './group-policy';
import { manifestFileSchema, type WrittenGroup, type WrittenManifest } from './manifest-schema';
import { Reader } from '../schema/reader';
import { lookUp, requireUnique } from '../schema/references';
import { imageFor } from './stemcells';
import { LIMITED_KEYS } from './team-limits';
import { warnOfUnset } from './unset';

export interface Manifest {
  readonly spec: DeploymentSpec;
  /** The hash of the manifest in its normal form. */
  readonly hash: string;
  /** By hash, the texts that events only name, because they hold secrets: the manifest and each group's guest data. */
  readonly texts: ReadonlyMap<string, string>;
  /** By GROUP/KEY, where each key that a team's limits bear on is written. Empty in a fleet with no teams. */
  readonly origins: ReadonlyMap<string, Origin>;
  readonly notes: string[];
  readonly warnings: Problem[];
}

const isService = (group: WrittenManifest['instance_groups'][number]): group is WrittenGroup => !('errand' in group);

function readWritten(reader: Reader): WrittenManifest {
  const written = reader.read(manifestFileSchema);
  const { instance_groups: groups, stemcells } = written;
  requireUnique(
    reader,
    groups.map(({ name }) => name),
    (position) => ['instance_groups', position, 'name'],
  );
  requireUnique(
    reader,
    stemcells.map(({ alias }) => alias),
    (position) => ['stemcells', position, 'alias'],
  );
  const total = groups.filter(isService).reduce((sum, { instances }) => sum + instances, 0);
  if (groups.length > LIMITS.groupsPerDeployment || total > LIMITS.instancesPerDeployment) {
    reader.fail(
      ['instance_groups'],
      `is over the limit of ${thousands(LIMITS.groupsPerDeployment)} groups and ${thousands(LIMITS.instancesPerDeployment)} instances`,
    );
  }
  const claimed = new Set(groups.map(({ name }) => name));
  groups.forEach((group, position) => {
    for (const [at, { name }] of isService(group) ? group.migrated_from.entries() : []) {
      if (name === group.name) continue;
      const path = ['instance_groups', position, 'migrated_from', at];
      if (claimed.has(name))
        reader.fail(path, 'is still a group of this manifest, or has already been migrated to another');
      claimed.add(name);
    }
  });
  reader.stopIfFailed();
  return written;
}

/** Checks all that can be checked without a cluster, and gives the deployment's name. */
export const manifestName = (document: Document): string => readWritten(new Reader(document)).name;

function notesOn(document: Document, reader: Reader, { instance_groups: groups }: WrittenManifest): string[] {
  const declared = child(document.root, 'variables');
  const generated = (declared?.kind === 'list' ? declared.items : []).flatMap(
    (item) => textOf(child(item, 'name')) ?? [],
  );
  const isGenerated = (name: string): boolean =>
    generated.includes(name) || generated.includes(name.split('.')[0] ?? '');
  warnOfUnset(
    reader,
    [...document.unset].filter(([name]) => !isGenerated(name)),
  );
  const lacking = generated.filter((name) => !document.variables.has(name));
  const errands = groups.filter((group) => !isService(group)).map(({ name }) => name);
  const hasJobs = groups.some((group) => isService(group) && group.jobs.length > 0);
  return [
    hasJobs ? 'Billet does not compile BOSH releases. Jobs and their properties go to the guest as data.' : '',
    reader.ignored.size > 0 ? `Accepted and not acted on: ${[...reader.ignored].sort().join(', ')}.` : '',
    lacking.length > 0
      ? `These variables have no value, and reach the guest unfilled. --vars-store FILE generates them: ${lacking.join(', ')}.`
      : '',
    errands.length > 0 ? `Errands are not started: ${errands.join(', ')}.` : '',
  ].filter((note) => note !== '');
}

export function readManifest(document: Document, { cloudConfig: config, images }: Catalog): Manifest {
  const reader = new Reader(document);
  const written = readWritten(reader);
  if (!config)
    reject(
      document.root,
      'there is no cloud config to take zones, VM types and networks from. Run "billet update-cloud-config FILE" first',
    );
  const stemcells = written.stemcells.map((stemcell, position) => ({ name: stemcell.alias, stemcell, position }));
  const resolved = new Map<string, { image: Image | undefined }>();
  const around: Surroundings = {
    reader,
    config,
    deployment: written.name,
    groups: written.instance_groups,
    update: written.update,
    ipOwners: new Map(),
    guestData: new Map(),
    sizeless: new Set(),
    imageOf: (path, alias) => {
      const found = lookUp(reader, path, alias, 'stemcell alias', stemcells);
      return (
        found &&
        entry(resolved, alias, () => ({
          image: imageFor(reader, ['stemcells', found.position], found.stemcell, images),
        })).image
      );
    },
  };
  const groups = written.instance_groups.flatMap((group, position) => {
    const path = ['instance_groups', position];
    const spec = isService(group) ? groupSpecOf(around, path, group) : null;
    return spec ? { spec, path } : [];
  });
  for (const { spec, path } of groups) checkBlueGreen(reader, path, spec);
  checkStrictGroups(reader, groups, config.affinityGroups);
  reader.stopIfFailed();

  const used = new Set(groups.flatMap(({ spec }) => spec.launch.networks));
  const { instances, cpu, ram } = config.quotas.find(({ deployment }) => deployment === written.name) ?? {};
  const text = render(document.root);
  const hash = sha256(text);
  return {
    spec: {
      name: written.name,
      groups: groups.map(({ spec }) => spec),
      networks: config.networks.filter(({ name }) => used.has(name)),
      maxAttempts: config.scheduler.maxAttempts,
      quota: given({ instances, cpu, ram }),
    },
    hash,
    texts: new Map([...around.guestData, [hash, text]]),
    origins: new Map(
      (config.teams ? groups : []).flatMap(({ spec, path }) =>
        LIMITED_KEYS.map((key) => [`${spec.name}/${key}`, reader.originOf([...path, key])] as const),
      ),
    ),
    notes: notesOn(document, reader, written),
    warnings: reader.warnings,
  };
}
