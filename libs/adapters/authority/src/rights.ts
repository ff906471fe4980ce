import {
  badgeOf,
  type Identity,
  identityIn,
  inboxOf,
  mayAsk,
  ownPrefixOf,
  QUERIES,
  type QueryName,
  type Role,
  subjectFor,
  token,
} from '@billet/contracts';

/** A NATS user's permissions. */
export interface Rights {
  readonly publish: { readonly allow: readonly string[] };
  readonly subscribe: { readonly allow: readonly string[] };
  readonly allow_responses?: { readonly max: number; readonly expires: string };
}

/** The subjects of the queries that a role may ask in the whole fleet. */
const queriesOf = (role: Identity['role']): string[] =>
  (Object.keys(QUERIES) as QueryName[]).flatMap((name) =>
    mayAsk({ role, team: null }, name) ? subjectFor(QUERIES[name].subject, {}) : [],
  );

/** Wildcards, so that an operator's permissions cover the commands and queries of a later release. */
const OPERATORS_PREFIXES = ['billet.command.', 'billet.query.', 'billet.upload.', 'billet.admin.'];

const OPERATORS_SUBJECTS = [
  ...OPERATORS_PREFIXES.map((prefix) => `${prefix}>`),
  ...queriesOf('operator').filter((subject) => !OPERATORS_PREFIXES.some((prefix) => subject.startsWith(prefix))),
];

const FEEDS = ['billet.event.>', 'billet.endpoints.*'];

/**
 * Lets a holder reply to requests. The limits are wide because a reply may come in many parts, and a shell's may come
 * late.
 */
const MAY_ANSWER = { allow_responses: { max: 1000, expires: '10m' } };

export function rightsOf(role: Role, name: string, team: string | null = null): Rights {
  const inbox = `${inboxOf(role, name, team)}.>`;
  const own = token(name);
  const rights = (publish: string[], subscribe: string[]): Rights => ({
    publish: { allow: publish },
    subscribe: { allow: subscribe },
  });
  // All of a person's own subjects are open, so that the gateway hears what it refuses, and can record that.
  const identity = identityIn({ role, name, team: team ?? undefined });
  const gateway = identity ? [`${ownPrefixOf(identity)}.>`] : [];
  if (team !== null) return rights(gateway, [inbox]);
  switch (role) {
    case 'service':
      return rights(['>'], ['>']);
    case 'operator':
      return rights(
        [...gateway, ...OPERATORS_SUBJECTS, '$JS.>'],
        [inbox, `${badgeOf(role, name)}.>`, 'billet.task.*', ...FEEDS],
      );
    // A viewer may not subscribe to tasks, because the rejection of a command may quote its files.
    case 'viewer':
      return rights([...gateway, ...queriesOf('viewer')], [inbox, ...FEEDS]);
    case 'host':
      return {
        ...rights(
          [`billet.agent.${own}.*`],
          [inbox, `billet.host.${own}.*`, 'billet.agents.>', QUERIES.status.subject],
        ),
        ...MAY_ANSWER,
      };
    case 'balancer':
      return {
        ...rights([`billet.balancer.${own}.*`], [inbox, 'billet.endpoints.*', QUERIES.status.subject]),
        ...MAY_ANSWER,
      };
  }
}
