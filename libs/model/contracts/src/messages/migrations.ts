import { z } from 'zod';
import { countSchema, ipSchema, nameSchema } from '../specs/names';

/* What the services and the two hosts say to each other about a live migration. */

/** The virtual hardware that a guest has booted on. A host has to offer the same to take the guest over. */
export const hardwareSchema = z.object({ machine: z.string().max(100), cpuModel: z.string().max(1000) });
export type Hardware = z.infer<typeof hardwareSchema>;

/** Words with spaces between them. Every heartbeat carries these lists, and one string is the cheapest to compare. */
const words = z.string().max(20_000);

/** What a host that takes part in migrations can run. `cpuFeatures` are those that its own processor gives a guest. */
export const migrationFactsSchema = z.object({ machines: words, cpuModels: words, cpuFeatures: words });
export type MigrationFacts = z.infer<typeof migrationFactsSchema>;

/** Where a host listens for migrations. Each one takes three of the ports. */
export interface MigrationPorts {
  readonly address: string;
  readonly first: number;
  readonly last: number;
}

/** They are above those that Linux gives to outgoing connections. */
export const MIGRATION_PORTS = { first: 61_000, last: 61_999 };

export const PORT_RANGE = 'a range of three ports or more, such as 61000-61999';

export function parsePortRange(text: string): typeof MIGRATION_PORTS | undefined {
  const [, first = 0, last = 0] = /^(\d+) *[-–] *(\d+)$/.exec(text.trim())?.map(Number) ?? [];
  return first > 0 && last - first >= 2 && last <= 65_535 ? { first, last } : undefined;
}

/** Where the target waits, and the key for this one migration. It is in orders and reports, and never in an event. */
export const ticketSchema = z.object({ address: ipSchema, port: countSchema, key: z.string().regex(/^[0-9a-f]{64}$/) });
export type Ticket = z.infer<typeof ticketSchema>;

export const copyProgressSchema = z.object({
  copiedBytes: countSchema,
  totalBytes: countSchema,
  bytesPerSecond: countSchema,
});
export type CopyProgress = z.infer<typeof copyProgressSchema>;

/** A guest's port, and where its host takes connections for it. */
export const forwardSchema = z.object({ guest: countSchema, address: z.string(), port: countSchema });
export type Forward = z.infer<typeof forwardSchema>;

const phase = <Phase extends string, Fields extends z.ZodRawShape>(
  name: Phase,
  fields: Fields,
): z.ZodObject<{ id: typeof nameSchema; phase: z.ZodLiteral<Phase> } & Fields> =>
  z.object({ id: nameSchema, phase: z.literal(name), ...fields });

const error = z.string().max(2000).nullable();

/** One host's side of a migration. The first three phases are the source's, and the next three the target's. */
export const observedMigrationSchema = z.discriminatedUnion('phase', [
  phase('sending', { progress: copyProgressSchema }),
  /** The source has the guest, and has given the migration up. */
  phase('stayed', { error }),
  /** The point of no return. Only the target's `never` lets the source run the guest again. */
  phase('handed-over', {}),
  /** `relay` passes a balancer's connections to whichever host has the guest. Only the user-mode network needs it. */
  phase('waiting', { ticket: ticketSchema, relay: forwardSchema.optional() }),
  phase('ran', { pauseMs: countSchema, forwards: z.array(forwardSchema) }),
  phase('never', { error }),
  /** Either host could not begin its part. Unlike `stayed` and `never`, this is not on its disk, so it settles nothing. */
  phase('failed', { error }),
]);
export type ObservedMigration = z.infer<typeof observedMigrationSchema>;

/** The name that the source's copy of a disk gets if it is kept as an orphan. */
export const orphanOfMigration = (id: string): string => id.replace(/^migration-/, 'disk-');
