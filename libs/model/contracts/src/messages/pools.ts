import { z } from 'zod';
import { countSchema, nameSchema } from '../specs/names';

/*
 * A storage pool is known by its name in Ceph, so that renaming it in the cloud config moves no disk. A bar keeps one
 * host out of every pool: it is an entry in Ceph's blocklist for each of the host's addresses.
 */

/** Ceph allows more, but these need no escaping anywhere. */
export const poolNameSchema = z.string().regex(/^\w[\w.-]{0,99}$/);

/** The addresses from which a host reaches Ceph. */
export const cephAddressesSchema = z.array(z.union([z.ipv4(), z.ipv6()])).max(100);

/** `capacity` is in MiB. It is null for a simulated pool, and for one whose size Ceph does not know. */
export const poolRoomSchema = z.union([
  z.object({ capacity: countSchema.nullable() }),
  z.object({ error: z.string() }),
]);
export type PoolRoom = z.infer<typeof poolRoomSchema>;

export const barSchema = z.object({
  host: nameSchema,
  /** The fleet stream's version when the bar was ordered, which tells it from the host's earlier ones. */
  since: countSchema,
  addresses: cephAddressesSchema,
  phase: z.enum(['barring', 'barred', 'lifting']),
  /** Why the last try to set or to lift it failed. */
  error: z.string().nullable(),
});
export type Bar = z.infer<typeof barSchema>;

/** Which Ceph cluster a service uses, and as whom. The key is in the keyring that the config names. */
export interface CephSettings {
  readonly config: string;
  readonly user: string;
}

export const CEPH_USERS = { host: 'billet', scheduler: 'billet-scheduler' };
