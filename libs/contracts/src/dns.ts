import { z } from 'zod';
import { stampSchema } from './hosts';
import { countSchema, ipSchema, nameSchema } from './names';

/** All of one deployment's instances that are on bridged networks. */
export const namesSchema = z.object({
  deployment: nameSchema,
  stamp: stampSchema,
  groups: z.array(
    z.object({
      name: nameSchema,
      members: z.array(z.object({ index: countSchema, ip: ipSchema, healthy: z.boolean() })),
    }),
  ),
});
export type Names = z.infer<typeof namesSchema>;

/** As BOSH spells a name in DNS. */
export const dnsLabel = (name: string): string =>
  name
    .toLowerCase()
    .replace(/[^a-z0-9-]/g, '-')
    .slice(0, 63);
