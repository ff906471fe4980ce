import { SNAPSHOT_QUERIES } from './snapshot-queries';
import type { z } from 'zod';
import { CAPACITY_QUERIES } from './capacity-queries';
import { CLUSTER_QUERIES } from './cluster-queries';
import { DEPLOYMENT_QUERIES } from './deployment-queries';
import { FLEET_QUERIES } from './fleet-queries';
import { HOST_QUERIES } from './host-queries';
import { PLAN_QUERIES } from './plan-queries';

/** Request and reply. Only those under `billet.admin` and `billet.upload` change anything. */
export const QUERIES = {
  ...DEPLOYMENT_QUERIES,
  ...PLAN_QUERIES,
  ...FLEET_QUERIES,
  ...HOST_QUERIES,
  ...SNAPSHOT_QUERIES,
  ...CAPACITY_QUERIES,
  ...CLUSTER_QUERIES,
};

export type QueryName = keyof typeof QUERIES;
export type QueryDraft<Name extends QueryName> = z.input<(typeof QUERIES)[Name]['body']>;
export type Query<Name extends QueryName> = z.infer<(typeof QUERIES)[Name]['body']>;
export type Reply<Name extends QueryName> = z.infer<(typeof QUERIES)[Name]['reply']>;

/** A question or a command that is turned down as things stand. */
export class Refused extends Error {}

/** What it names does not exist. */
export class NotFound extends Refused {}
