import { type Command, InvalidArgumentError, Option } from 'commander';

/** Flags that every command takes. */
export interface Globals {
  readonly deployment?: string;
  readonly nonInteractive?: boolean;
  readonly credentials?: string;
  readonly json?: boolean;
  readonly wait: boolean;
}

export interface DocumentFlags {
  readonly opsFile?: string[];
  readonly var?: string[];
  readonly varFile?: string[];
  readonly varsFile?: string[];
  readonly varsEnv?: string[];
  readonly varsStore?: string;
}

export interface ForceFlag {
  readonly force?: boolean;
}

export interface PlanFlags {
  readonly dryRun?: boolean;
}

/** Bad usage, found after the command line was parsed. */
export class UsageError extends Error {}

/** The parser of a flag that may be repeated. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** Makes a repeated flag a usage error. Commander would silently keep only its last value. */
export function refuseRepeatedFlags(command: Command): void {
  for (const option of command.options.filter(({ parseArg }) => parseArg !== collect)) {
    const values = new Set<unknown>();
    command.on(`option:${option.name()}`, (value: unknown) => {
      if (values.add(value).size > 1) command.error(`error: option '${option.flags}' may be given only once`);
    });
  }
  command.commands.forEach(refuseRepeatedFlags);
}

export const wholeNumber =
  (least: number, most: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };

export function percentage(text: string): number {
  const percent = Number(/^(\d+(?:\.\d+)?) ?%$|^(\d+)$/.exec(text.trim())?.slice(1).join(''));
  if (percent <= 100) return percent;
  throw new InvalidArgumentError('It must be a percentage from 0% to 100%.');
}

export const limit = (fallback: number): Option =>
  new Option('--limit <N>', 'how many of the newest to show').default(fallback).argParser(wholeNumber(1, 100_000));
