import { z } from 'zod';
import { stampSchema } from './hosts';
import { countSchema, ipSchema, nameSchema } from '../specs/names';

export const endpointSchema = z.object({
  vm: nameSchema,
  /** GROUP/INDEX. */
  instance: z.string(),
  address: ipSchema,
  port: countSchema.max(65_535),
});
export type Endpoint = z.infer<typeof endpointSchema>;

/**
 * Every endpoint that one deployment wants in load balancers. A backend that is not listed must have none from this
 * deployment.
 */
export const endpointsSchema = z.object({
  deployment: nameSchema,
  stamp: stampSchema,
  backends: z.array(z.object({ name: nameSchema, endpoints: z.array(endpointSchema) })),
});
export type Endpoints = z.infer<typeof endpointsSchema>;

/** A balancer's report of how far it has applied one deployment's endpoints. */
export const appliedSchema = z.object({
  balancer: nameSchema,
  deployment: nameSchema,
  stamp: stampSchema,
  /**
   * The deployment's backends that the proxy has. `missing` are those that it lacks. Both are empty while the proxy is
   * not running.
   */
  backends: z.array(nameSchema),
  missing: z.array(nameSchema).default([]),
  /** VMs that have left their backend, and still have open requests. */
  draining: z.array(nameSchema).default([]),
  /** Why the proxy does not match the endpoints, if it does not. */
  error: z.string().max(2000).nullable().default(null),
});
export type Applied = z.infer<typeof appliedSchema>;
