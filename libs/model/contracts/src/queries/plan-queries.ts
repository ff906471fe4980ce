import { z } from 'zod';
import { changeCommandSchema, removalCommandSchema } from '../commands/commands';
import { reattachSchema, teamField } from '../commands/deployment-commands';
import { drainRequestSchema } from '../commands/fleet-commands';
import { LIMITS } from '../specs/limits';
import { countSchema, nameSchema } from '../specs/names';
import { sourcesSchema } from '../specs/sources';
import {
  cloudConfigPlanSchema,
  consolidationSchema,
  fleetPlanSchema,
  planSchema,
  rebalancingSchema,
} from '../views/plans';
import { defineQuery } from './define-query';

const deployment = nameSchema;
const force = z.boolean().default(false);

/** The queries that rehearse a change, and say what it would do. */
export const PLAN_QUERIES = {
  /** Not for a viewer, who could guess at the deployed manifest by the diffs of plans. */
  plan: defineQuery({
    summary: 'Show what a deploy would do',
    role: 'operator',
    subject: 'billet.query.plan',
    body: z.object({
      manifest: sourcesSchema,
      force,
      reattach: reattachSchema,
      team: teamField,
      onlyOwn: z.boolean().optional().describe("Refuse unless the deployment is new, or is already that team's."),
    }),
    reply: planSchema,
    http: [{ at: 'POST /plans', yaml: 'manifest' }],
  }),
  changePlan: defineQuery({
    summary: 'Show what a command on a deployment would do',
    role: 'viewer',
    subject: 'billet.query.change-plan',
    body: z.object({ command: changeCommandSchema }),
    reply: planSchema,
  }),
  fleetPlan: defineQuery({
    summary: 'Show what a drain, a forget-host or a delete-disk would do',
    role: 'viewer',
    subject: 'billet.query.fleet-plan',
    body: z.object({ command: removalCommandSchema }),
    reply: fleetPlanSchema,
  }),
  cloudConfigPlan: defineQuery({
    summary: 'Show what a cloud config would change, and which deployments that reaches',
    role: 'operator',
    subject: 'billet.query.cloud-config-plan',
    body: z.object({ config: sourcesSchema }),
    reply: cloudConfigPlanSchema,
    http: [{ at: 'POST /cloud-config/plan', yaml: 'config' }],
  }),
  /** `spare`: how many of the hosts that could be freed to keep in each zone. */
  consolidation: defineQuery({
    summary: 'Show which hosts could be emptied',
    role: 'viewer',
    subject: 'billet.query.consolidation',
    body: z.object({ spare: countSchema.default(0) }),
    reply: consolidationSchema,
    http: [{ at: 'GET /consolidations/plan' }],
  }),
  rebalancing: defineQuery({
    summary: 'Show which moves would even the hosts out',
    role: 'viewer',
    subject: 'billet.query.rebalancing',
    body: z.object({}),
    reply: rebalancingSchema,
    http: [{ at: 'GET /rebalances/plan' }],
  }),
  drainPlan: defineQuery({
    summary: 'Show what a drain would do',
    role: 'viewer',
    subject: 'billet.query.drain-plan',
    body: drainRequestSchema,
    reply: fleetPlanSchema,
  }),
  scalePlan: defineQuery({
    summary: 'Show what a scale would do',
    role: 'viewer',
    subject: 'billet.query.scale-plan',
    body: z.object({ deployment, group: nameSchema, count: countSchema.max(LIMITS.instancesPerDeployment), force }),
    reply: planSchema,
  }),
  rollbackPlan: defineQuery({
    summary: 'Show what a rollback would do',
    role: 'viewer',
    subject: 'billet.query.rollback-plan',
    body: z.object({ deployment, revision: countSchema.nullable().default(null), force }),
    reply: planSchema,
  }),
};
