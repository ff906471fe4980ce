import { z } from 'zod';
import { nameSchema } from '../specs/names';

/** Milliseconds since 1970. */
export const timeSchema = z.int('must be milliseconds since 1970 or, in a URL, a time such as 2026-03-01T12:00:00Z');

const isInstance = (text: string): boolean =>
  text.split('/').length === 2 && text.split('/').every((part) => nameSchema.safeParse(part).success);

/** An event has to match every field that is given. */
export const eventFilterSchema = z.object({
  instance: z
    .string()
    .refine(isInstance, 'must be GROUP/ID, as in web/0')
    .optional()
    .describe("GROUP/ID, where ID is the instance's id or its index. It needs a deployment."),
  host: nameSchema.optional(),
  task: nameSchema.optional(),
  since: timeSchema.optional(),
  until: timeSchema.optional(),
});
export type EventFilter = z.infer<typeof eventFilterSchema>;

/** Whether the filter can leave out an event. If so, finding the matches may take a read of the whole stream. */
export const narrows = (filter: EventFilter): boolean =>
  eventFilterSchema.keyof().options.some((key) => filter[key] !== undefined);
