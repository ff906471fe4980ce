import { z } from 'zod';
import { imageName } from '../specs/cloud-config';
import { LIMITS } from '../specs/limits';
import { countSchema, hashSchema, labelSchema, nameSchema } from '../specs/names';
import { sourcesSchema } from '../specs/sources';
import { counted } from '../support/support';
import { diskPolicySchema, targetSchema } from '../views/drains';
import { confirmationField as confirmation, defineCommand, forceField as force } from './define-command';

/** These hosts, and all of those in `zone` and in `zones`. */
const someHosts = {
  hosts: z.array(nameSchema).max(LIMITS.hosts).default([]),
  zone: labelSchema.nullable().default(null),
  zones: z.array(labelSchema).max(LIMITS.hosts).optional(),
};
const timeoutMs = countSchema.min(1).nullable().default(null);

export const drainRequestSchema = z.object({
  ...someHosts,
  disks: diskPolicySchema.default('block'),
  force,
  live: z.boolean().optional().describe('Migrate VMs, even if the cloud config has live migration off.'),
});

export interface SomeHosts {
  readonly hosts: readonly string[];
  readonly zone?: string | null;
  readonly zones?: readonly string[];
}

export const zonesNamedBy = ({ zone, zones = [] }: SomeHosts): Set<string> => new Set(zone ? [zone, ...zones] : zones);

function onHosts(command: SomeHosts & { type: string }): string {
  const brief = (names: readonly string[], noun: string): readonly string[] =>
    names.length > 3 ? [counted(names.length, noun)] : names;
  const zones = Array.from(zonesNamedBy(command), (zone) => `zone ${zone}`);
  return `${command.type} ${[...brief(command.hosts, 'host'), ...brief(zones, 'zone')].join(', ')}`;
}

/** The commands that the scheduler takes. */
export const FLEET_COMMANDS = [
  defineCommand('update-cloud-config', {
    summary: 'Set the cloud config',
    fields: { config: sourcesSchema },
    http: [{ at: 'PUT /cloud-config', yaml: 'config' }],
    task: 'instant',
    plan: null,
    describe: () => 'update the cloud config',
  }),
  defineCommand('register-image', {
    summary: 'List an image whose chunks have been uploaded',
    fields: {
      os: labelSchema,
      version: labelSchema,
      sha256: hashSchema,
      bytes: countSchema.min(1).max(LIMITS.imageBytes),
      architecture: labelSchema.default('x86_64'),
      hypervisor: labelSchema.nullable().default(null),
    },
    // The route that uploads an image sends this command as its last step.
    http: [],
    task: 'instant',
    plan: null,
    describe: (command) => `upload image ${imageName(command)}`,
  }),
  defineCommand('delete-image', {
    summary: 'Delete an image that nothing needs',
    fields: { os: labelSchema, version: labelSchema },
    http: [{ at: 'DELETE /images/{os}/{version}' }],
    task: 'instant',
    plan: null,
    describe: (command) => `delete image ${imageName(command)}`,
  }),
  defineCommand('healing', {
    summary: 'Switch healing',
    // `force`, with `on`: heal the hosts that are silent now, however many they are.
    fields: { on: z.boolean(), force },
    http: [{ at: 'PUT /healing' }],
    task: 'instant',
    plan: null,
    describe: (command) => `turn healing ${command.on ? 'on' : 'off'}`,
  }),
  defineCommand('cordon', {
    summary: 'Place no new VMs on hosts',
    fields: someHosts,
    http: [{ at: 'POST /cordon' }],
    task: 'instant',
    plan: null,
    describe: onHosts,
  }),
  defineCommand('uncordon', {
    summary: 'Use cordoned hosts again',
    fields: someHosts,
    http: [{ at: 'POST /uncordon' }],
    task: 'instant',
    plan: null,
    describe: onHosts,
  }),
  defineCommand('drain', {
    summary: 'Cordon hosts and empty them',
    fields: { ...drainRequestSchema.shape, timeoutMs, confirmation },
    http: [{ at: 'POST /drains' }],
    task: 'lasting',
    plan: 'fleetPlan',
    describe: onHosts,
  }),
  defineCommand('forget-host', {
    summary: 'Give up a silent host for good',
    fields: { host: nameSchema, confirmation },
    http: [
      { at: 'DELETE /hosts/{host}' },
      { at: 'POST /hosts/{host}/forget', summary: 'The same, with a body for a long confirmation' },
    ],
    task: 'lasting',
    plan: 'fleetPlan',
    describe: (command) => `forget host ${command.host}`,
  }),
  defineCommand('delete-disk', {
    summary: 'Delete an orphaned disk for good',
    fields: { disk: nameSchema, confirmation },
    http: [{ at: 'DELETE /disks/{disk}' }, { at: 'POST /disks/{disk}/delete', summary: 'The same, with a body' }],
    task: 'lasting',
    plan: 'fleetPlan',
    describe: (command) => `delete disk ${command.disk}`,
  }),
  defineCommand('snapshot-disk', {
    summary: "Take a snapshot of a disk by its id, such as an orphan's",
    fields: { disk: nameSchema, full: z.boolean().default(false) },
    http: [{ at: 'POST /disks/{disk}/take-snapshot' }],
    task: 'lasting',
    plan: null,
    describe: (command) => `take a snapshot of ${command.disk}`,
  }),
  defineCommand('delete-snapshot', {
    summary: 'Delete a snapshot for good',
    fields: { snapshot: nameSchema },
    http: [{ at: 'DELETE /snapshots/{snapshot}' }],
    task: 'lasting',
    plan: null,
    describe: (command) => `delete ${command.snapshot}`,
  }),
  defineCommand('export-disk', {
    summary: 'Have a host make a qcow2 file of a disk or a snapshot, for the sender to read in chunks',
    fields: { source: nameSchema },
    http: [{ at: 'POST /exports' }],
    task: 'lasting',
    plan: null,
    describe: (command) => `export ${command.source}`,
  }),
  defineCommand('import-disk', {
    summary: 'Have a host make an orphaned disk of a qcow2 or raw file, which the sender writes in chunks',
    fields: {
      az: labelSchema,
      host: nameSchema.optional(),
      /** The disk's size in MiB, the file's length, and how much of that is not holes. */
      size: countSchema.min(1).max(LIMITS.diskFileBytes / 2 ** 20),
      bytes: countSchema.min(1).max(LIMITS.diskFileBytes),
      dataBytes: countSchema.max(LIMITS.diskFileBytes),
    },
    http: [{ at: 'POST /imports' }],
    task: 'lasting',
    plan: null,
    describe: (command) => `import a disk into ${command.az}`,
  }),
  defineCommand('cancel-disk-job', {
    summary: 'Call off a snapshot, an export or an import',
    fields: { job: nameSchema },
    http: [{ at: 'DELETE /disk-jobs/{job}' }],
    task: 'instant',
    plan: null,
    describe: (command) => `cancel ${command.job}`,
  }),
  defineCommand('consolidate', {
    summary: "Carry out a consolidation's plan, given by its hosts and moves",
    fields: { hosts: someHosts.hosts, moves: z.array(targetSchema), timeoutMs, confirmation },
    http: [{ at: 'POST /consolidations' }],
    task: 'lasting',
    plan: 'consolidation',
    describe: (command) => `consolidate, to free ${counted(command.hosts.length, 'host')}`,
  }),
  defineCommand('rebalance', {
    summary: "Carry out a rebalancing's plan, given by its moves",
    fields: { moves: z.array(targetSchema), timeoutMs, confirmation },
    http: [{ at: 'POST /rebalances' }],
    task: 'lasting',
    plan: 'rebalancing',
    describe: (command) => `rebalance, with ${counted(command.moves.length, 'move')}`,
  }),
] as const;
