import {
  countSchema,
  failureSchema,
  fleetPlanSchema,
  hostViewSchema,
  identitySchema,
  placementsSchema,
  planSchema,
  problemSchema,
  taskViewSchema,
} from '@billet/contracts';
import { z } from 'zod';

/* The bodies that only the HTTP API has. The others are the bus's. */

export const sessionSchema = identitySchema.extend({
  version: z.string(),
  may: z.array(z.string()).describe('The routes that the token may use, each as its method and its path below /v1.'),
});
export type Session = z.infer<typeof sessionSchema>;

export const fleetMapSchema = z.object({
  /** The time of the fleet's first event, and the server's time now, in milliseconds since 1970. */
  since: countSchema,
  now: countSchema,
  hosts: z.array(hostViewSchema),
  deployments: z.array(placementsSchema),
});
export type FleetMap = z.infer<typeof fleetMapSchema>;

/** An error, in the form of RFC 9457. */
export const problemDetailsSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: countSchema,
  detail: z.string(),
  /** Faults in files that were sent. */
  problems: z.array(problemSchema).optional(),
  /** A task that failed, and why. */
  task: taskViewSchema.optional(),
  failure: failureSchema.optional(),
  /** After a stale confirmation: what the command would do now. */
  plan: z.union([planSchema, fleetPlanSchema]).optional(),
});
export type ProblemDetails = z.infer<typeof problemDetailsSchema>;

export const PAGE = { usual: 1000, largest: 100_000 };

export const pagingSchema = z.object({
  limit: countSchema.min(1).max(PAGE.largest).default(PAGE.usual),
  cursor: z.string().max(2000).optional().describe('From the Link header of the page before.'),
});

export const waitSchema = z.object({
  wait: countSchema.max(3600).default(0).describe('Seconds to wait for the task to end.'),
});
