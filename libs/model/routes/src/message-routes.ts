import {
  COMMANDS,
  fleetPlanSchema,
  type HttpBinding,
  isTeamQuery,
  maySend,
  planSchema,
  QUERIES,
  type QueryName,
  taskViewSchema,
} from '@billet/contracts';
import { z } from 'zod';
import { type Route, split } from './route';

/* The routes that are one command or one query. They are made from the records in the contracts. */

/** The schema without the fields that the server fills in. */
const without = ({ shape }: z.ZodObject, ...fields: string[]): z.ZodObject =>
  z.strictObject(Object.fromEntries(Object.entries(shape).filter(([field]) => !fields.includes(field))));

function queryRoutes(name: QueryName): Route[] {
  const { summary, role, body, reply, http = [] } = QUERIES[name];
  return http.map(({ at, ...binding }: HttpBinding) => ({
    ...split(at),
    summary,
    role: role === 'viewer' ? 'viewer' : 'operator',
    teams: isTeamQuery(name),
    input: without(body, 'actor', 'limit', 'among', 'onlyOwn'),
    output: reply,
    action: { kind: 'query', name },
    ...binding,
  }));
}

/** A command that can stop a VM or let go of a disk also gets a route for its plan: its POST route plus /plan. */
function commandRoutes({ type, summary, schema, plan, http }: (typeof COMMANDS)[number]): Route[] {
  return http.flatMap(({ at, ...binding }): Route[] => {
    // A manifest has its deployment's name in it.
    const implied = at.includes('{deployment}') ? [] : ['deployment'];
    const input = without(schema, 'id', 'actor', 'type', ...implied);
    const action = { kind: 'command', type } as const;
    const teams = maySend({ role: 'operator', team: 'any' }, type);
    const route: Route = {
      ...split(at),
      summary,
      role: 'operator',
      teams,
      input,
      output: taskViewSchema,
      action,
      ...binding,
    };
    if (route.method !== 'POST' || (plan !== 'changePlan' && plan !== 'fleetPlan')) return [route];
    const planRoute: Route = {
      ...split(`${at}/plan`),
      summary: `Show what ${type} would do`,
      role: QUERIES[plan].role === 'viewer' ? 'viewer' : 'operator',
      teams,
      input: without(input, 'confirmation'),
      output: plan === 'changePlan' ? planSchema : fleetPlanSchema,
      action: { kind: 'plan', type },
    };
    return [route, planRoute];
  });
}

export const MESSAGE_ROUTES: readonly Route[] = [
  ...(Object.keys(QUERIES) as QueryName[]).flatMap(queryRoutes),
  ...COMMANDS.flatMap(commandRoutes),
];
