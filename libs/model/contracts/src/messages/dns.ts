import { z } from 'zod';
import { stampSchema } from './hosts';
import { countSchema, ipSchema, nameSchema } from '../specs/names';

/** The DNS records of one deployment: all of its instances that are on bridged networks. */
export const namesSchema = z.object({
  deployment: nameSchema,
  stamp: stampSchema,
  groups: z.array(
    z.object({
      name: nameSchema,
      members: z.array(z.object({ index: countSchema, ip: ipSchema, healthy: z.boolean() })),
      /** For ingress rules: the group's addresses that have no record, such as a successor's, or those on a second network. */
      others: z.array(ipSchema).optional(),
    }),
  ),
});
export type Names = z.infer<typeof namesSchema>;

/** Turns a name into a DNS label, in the way that BOSH does. */
export const dnsLabel = (name: string): string =>
  name
    .toLowerCase()
    .replace(/[^a-z0-9-]/g, '-')
    .slice(0, 63);
