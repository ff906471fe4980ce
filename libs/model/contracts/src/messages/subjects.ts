/**
 * Turns a name into one token of a subject, where a dot would start a new token. Names cannot hold a tilde, so no two
 * collide.
 */
export const token = (name: string): string => name.replaceAll('.', '~');

const FIELD = /\{(\w+)\}/g;

/** Fills a subject such as `billet.host.{host}.orders` from a message's fields. A field left out matches any. */
export const subjectFor = (template: string, fields: object): string =>
  template.replace(FIELD, (_, field: string) => {
    const value: unknown = Reflect.get(fields, field);
    return typeof value === 'string' ? token(value) : '*';
  });

/** JetStream's streams, and the subjects that each keeps. */
export const STREAMS = {
  commands: { name: 'BILLET_COMMANDS', subjects: 'billet.command.>' },
  events: { name: 'BILLET_EVENTS', subjects: 'billet.event.>' },
  parked: { name: 'BILLET_PARKED', subjects: 'billet.parked.>' },
} as const;

/** The KV bucket in which replicas hold their leases. */
export const LEASE_BUCKET = 'BILLET_LEASES';

export const eventSubject = (deployment: string | null): string =>
  deployment === null ? 'billet.event.fleet' : `billet.event.deployment.${token(deployment)}`;
