import { z } from 'zod';
import { claimSchema, diskSchema, shapeSchema } from '../messages/claims';
import { fateSchema, hostFactsSchema, outageSchema } from '../messages/hosts';
import { barSchema, poolNameSchema, poolRoomSchema } from '../messages/pools';
import { cloudConfigSchema } from '../specs/cloud-config';
import { countSchema, nameSchema } from '../specs/names';
import { diskPolicySchema, targetSchema } from '../views/drains';

/** The fleet as it is, for a rehearsal. */
export const fleetCopySchema = z.object({
  config: cloudConfigSchema.nullable(),
  hosts: z.array(
    z.object({
      facts: hostFactsSchema,
      silent: z.boolean(),
      failing: z.boolean(),
      fate: fateSchema.nullable().default(null),
      cordoned: z.boolean().default(false),
      drained: z.boolean().optional(),
    }),
  ),
  healing: z.boolean().default(true),
  /** Hosts on which VMs that were stopped in place stay stopped. */
  shelving: z.array(nameSchema).optional(),
  outage: outageSchema.nullish(),
  /** The drains and consolidations that are running. */
  drains: z
    .array(
      z.object({
        id: nameSchema,
        command: z.string(),
        description: z.string(),
        actor: z.string(),
        force: z.boolean(),
        hosts: z.array(nameSchema),
        disks: diskPolicySchema,
        until: countSchema.nullable(),
        targets: z.array(targetSchema),
        live: z.literal(true).optional(),
      }),
    )
    .optional(),
  /** Each deployment that has a team, with that team. */
  teams: z.array(z.tuple([nameSchema, nameSchema])).optional(),
  disks: z.array(diskSchema),
  pools: z.array(z.tuple([poolNameSchema, poolRoomSchema])).optional(),
  bars: z.array(barSchema).optional(),
  claims: z.array(
    z.object({ deployment: nameSchema, shape: shapeSchema, parked: z.boolean(), claims: z.array(claimSchema) }),
  ),
});
export type FleetCopy = z.infer<typeof fleetCopySchema>;
