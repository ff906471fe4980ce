import { z } from 'zod';
import { simulatedLoadSchema } from '../messages/readings';
import { countSchema, labelSchema, nameSchema } from '../specs/names';
import { lossSchema } from '../views/losses';
import { recommendationSchema, usageSeriesSchema, usageTotalSchema, usageViewSchema } from '../views/usage';
import { defineQuery, nothing, whichDeployments } from './define-query';

const DAY_MS = 86_400_000;

/** The queries on what VMs use, and on what the fleet can afford to lose. */
export const CAPACITY_QUERIES = {
  whatIf: defineQuery({
    summary: 'Show what the loss of a host or a zone would do. With neither, that of the worst host',
    role: 'viewer',
    subject: 'billet.query.what-if',
    body: z.object({ host: nameSchema.optional(), zone: labelSchema.optional() }),
    reply: lossSchema,
    http: [{ at: 'GET /what-if' }],
  }),
  usage: defineQuery({
    summary: 'List what each measured VM uses now',
    role: 'viewer',
    subject: 'billet.query.usage',
    body: z.object(whichDeployments),
    reply: z.array(usageViewSchema),
    http: [{ at: 'GET /usage', order: (one) => [one.deployment, one.group, one.index, one.name] }],
  }),
  usageTotals: defineQuery({
    summary: 'List what each deployment claims and uses in each zone',
    role: 'viewer',
    subject: 'billet.query.usage-totals',
    body: z.object(whichDeployments),
    reply: z.array(usageTotalSchema),
    http: [{ at: 'GET /usage/totals', order: (one) => [one.deployment, one.az] }],
  }),
  usageSeries: defineQuery({
    summary: "Give each group's use over the last hour, or the last weeks",
    role: 'viewer',
    subject: 'billet.query.usage-series',
    body: z.object({ deployment: nameSchema, span: z.enum(['hour', 'weeks']).default('hour') }),
    reply: z.array(usageSeriesSchema),
    http: [{ at: 'GET /deployments/{deployment}/usage' }],
  }),
  recommendations: defineQuery({
    summary: "List the smallest VM type that fits each group's use",
    role: 'viewer',
    subject: 'billet.query.recommendations',
    body: z.object({ ...whichDeployments, minHistoryMs: countSchema.default(DAY_MS) }),
    reply: z.array(recommendationSchema),
    http: [{ at: 'GET /recommendations', order: (one) => [one.deployment, one.group] }],
  }),
  simulateLoad: defineQuery({
    summary: "On a simulated fleet, set what a group's VMs use, in percent",
    role: 'operator',
    subject: 'billet.admin.simulate-load',
    body: simulatedLoadSchema,
    reply: simulatedLoadSchema,
    http: [{ at: 'POST /simulate/load' }],
  }),
  simulateLoadOnHost: defineQuery({
    summary: "Set what a group's VMs use on a simulated host",
    role: 'service',
    subject: 'billet.host.{host}.simulate-load',
    body: z.object({ host: nameSchema, load: simulatedLoadSchema }),
    reply: nothing,
  }),
};
