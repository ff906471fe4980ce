import { badgeOf, inboxOf, QUERIES, type QueryName, type Role, subjectFor, token } from '@billet/contracts';

/** A NATS user's permissions. */
export interface Rights {
  readonly publish: { readonly allow: readonly string[] };
  readonly subscribe: { readonly allow: readonly string[] };
  readonly allow_responses?: { readonly max: number; readonly expires: string };
}

/** No plan, which could be used to guess at a deployed manifest, and no console. */
export const VIEWER_QUERIES: readonly QueryName[] = [
  ...(['deployments', 'instances', 'vms', 'endpoints', 'budgets', 'history', 'explain', 'drainPlan'] as const),
  ...(['catalog', 'hosts', 'disks', 'healing', 'stragglers', 'consolidation', 'status', 'restore'] as const),
  ...(['deploymentTasks', 'deploymentTask', 'fleetTasks', 'fleetTask'] as const),
  ...(['deploymentEvents', 'fleetEvents', 'restoreEvents', 'heads'] as const),
  ...(['placements', 'healthSeries', 'diff', 'scalePlan', 'rollbackPlan', 'search'] as const),
];

const subjectsOf = (...names: readonly QueryName[]): string[] =>
  names.map((name) => subjectFor(QUERIES[name].subject, {}));

const FEEDS = ['billet.event.>', 'billet.endpoints.*'];

/**
 * Lets a holder reply to requests. The limits are wide because a reply may come in many parts, and a shell's may come
 * late.
 */
const MAY_ANSWER = { allow_responses: { max: 1000, expires: '10m' } };

export function rightsOf(role: Role, name: string): Rights {
  const inbox = `${inboxOf(role, name)}.>`;
  const own = token(name);
  const rights = (publish: string[], subscribe: string[]): Rights => ({
    publish: { allow: publish },
    subscribe: { allow: subscribe },
  });
  switch (role) {
    case 'service':
      return rights(['>'], ['>']);
    case 'operator':
      return rights(
        [
          ...['command', 'query', 'upload', 'admin'].map((kind) => `billet.${kind}.>`),
          ...subjectsOf('status', 'console', 'tunnelOpen', 'tunnelRead', 'tunnelWrite'),
          '$JS.>',
        ],
        [inbox, `${badgeOf(role, name)}.>`, 'billet.task.*', ...FEEDS],
      );
    // A viewer may not subscribe to tasks, because the rejection of a command may quote its files.
    case 'viewer':
      return rights(subjectsOf(...VIEWER_QUERIES), [inbox, ...FEEDS]);
    case 'host':
      return {
        ...rights(
          [`billet.agent.${own}.*`],
          [inbox, `billet.host.${own}.*`, 'billet.agents.>', ...subjectsOf('status')],
        ),
        ...MAY_ANSWER,
      };
    case 'balancer':
      return {
        ...rights([`billet.balancer.${own}.*`], [inbox, 'billet.endpoints.*', ...subjectsOf('status')]),
        ...MAY_ANSWER,
      };
  }
}
