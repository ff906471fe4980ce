import { z } from 'zod';
import { failureSchema } from './failures';
import { remedySchema } from './remedies';

/* What the loss of a host or of a zone would do. */

const text = z.string();
const number = z.number();

/** Why an instance would stay down. */
const whyDownSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.enum(['healing-off', 'heal-false', 'local-disk', 'needs-fence', 'only-zone']) }),
  z.object({ kind: z.literal('failed'), failure: failureSchema }),
  z.object({ kind: z.literal('waits'), detail: text.nullable() }),
]);
export type WhyDown = z.infer<typeof whyDownSchema>;

const groupLossSchema = z.object({
  deployment: text,
  group: text,
  wanted: number,
  floor: number,
  healthy_before: number,
  /** From the loss until healing has done its work. */
  lowest_healthy: number,
  healthy_after: number,
  under_floor: z.boolean(),
  /** `instance` is GROUP/INDEX. */
  stays_down: z.array(z.object({ instance: text, why: whyDownSchema })),
});
export type GroupLoss = z.infer<typeof groupLossSchema>;

export const lossSchema = z.object({
  hosts: z.array(text).describe('The hosts that are lost. For any host, the worst one.'),
  recovers: z.boolean().describe('Whether every instance on them would be healed.'),
  holds_back: z.boolean().describe('Whether this counts as an outage, so that healing waits for an operator.'),
  groups: z.array(groupLossSchema),
  disks: z
    .array(z.object({ id: text, size: number, host: text, instance: text, last_snapshot: text.nullable() }))
    .describe('The local disks that would go with the hosts.'),
  remedies: z.array(remedySchema).describe('All of these together give every instance room.'),
  unrecoverable_hosts: z.array(text).optional().describe('For any host: each whose loss would leave an instance down.'),
});
export type Loss = z.infer<typeof lossSchema>;
