import { z } from 'zod';

const text = z.string();

/** One line of `billet audit`. */
export const auditEntrySchema = z.object({
  time: text,
  actor: text,
  /** Whether a credential or a sign-in proved the actor. If not, it is only what the sender said. */
  proven: z.boolean(),
  /** What the sender said. */
  claimed_actor: text,
  /** The actor's team. For a change of credentials, the holder's. */
  team: text.nullable(),
  command: text,
  deployment: text.nullable(),
  /** `refused`: nothing was done. */
  outcome: z.enum(['running', 'done', 'failed', 'refused']),
  detail: text,
  /** The id of the command, which is also that of its task if it has one. */
  id: text,
});
export type AuditEntry = z.infer<typeof auditEntrySchema>;
