import { z } from 'zod';
import { countSchema } from './names';

const fileSchema = z.object({ name: z.string().max(4096), text: z.string() });
export type SourceFile = z.infer<typeof fileSchema>;

/** A YAML document with the ops files and variables that complete it. */
export const sourcesSchema = z.object({
  file: fileSchema,
  ops: z.array(fileSchema).max(1000).default([]),
  /** Single variables that apply where nothing else gives them. */
  defaults: z.array(fileSchema).max(10_000).default([]),
  /** YAML maps of variables. A later file wins. */
  varFiles: z.array(fileSchema).max(1000).default([]),
  /** Single variables, each value in YAML. They win over the files. */
  vars: z.array(fileSchema).max(10_000).default([]),
});
export type Sources = z.infer<typeof sourcesSchema>;

/** A fault in a file that a user wrote. */
export const problemSchema = z.object({ file: z.string(), line: countSchema.nullable(), message: z.string() });
export type Problem = z.infer<typeof problemSchema>;
export const problemText = ({ file, line, message }: Problem): string =>
  `${file}${line === null ? '' : `:${line}`}: ${message}`;

/** Faults in what a user sent. Nothing has been changed when this is thrown. */
export class BadInput extends Error {
  constructor(readonly problems: readonly Problem[]) {
    super(problems.map(problemText).join('\n'));
  }
}
