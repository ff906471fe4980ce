import { z } from 'zod';

const text = z.string();
const number = z.number();

/** A live migration that is under way. */
export const migrationViewSchema = z.object({
  id: text,
  deployment: text,
  /** GROUP/INDEX. */
  instance: text,
  vm: text,
  task: text.nullable(),
  from: text,
  to: text.nullable(),
  /** `unknown`: the guest was handed over, and nobody can say whether it runs on the target. */
  state: z.enum(['queued', 'preparing', 'copying', 'abandoning', 'unknown', 'moved', 'abandoned']),
  copied_bytes: number,
  /** It grows when the guest changes what has been copied. */
  total_bytes: number,
  bytes_per_second: number,
  seconds_left: number.nullable(),
  pause_ms: number.nullable(),
});
export type MigrationView = z.infer<typeof migrationViewSchema>;
