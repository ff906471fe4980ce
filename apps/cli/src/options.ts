import { InvalidArgumentError } from 'commander';

/** Flags that every command takes. */
export interface Globals {
  readonly deployment?: string;
  readonly nonInteractive?: boolean;
  readonly json?: boolean;
  readonly wait: boolean;
}

export interface DocumentFlags {
  readonly opsFile?: string[];
  readonly var?: string[];
  readonly varFile?: string[];
  readonly varsFile?: string[];
  readonly varsEnv?: string[];
}

export interface ForceFlag {
  readonly force?: boolean;
}

/** Bad usage, found after the command line was parsed. */
export class UsageError extends Error {}

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const wholeNumber =
  (least: number, most: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
