import { counted, type Failure, type Plan, type Remedy, thousands } from '@billet/contracts';
import { describeFailure } from './failures';

type Remedies = Pick<Plan, 'remedies' | 'remedies_together'>;

export function describeRemedy(remedy: Remedy): string {
  switch (remedy.kind) {
    case 'lower-count':
      return `ask for at most ${counted(remedy.count, 'instance')} of ${remedy.group}`;
    case 'add-hosts': {
      const { count, az, cpu, ram, disk } = remedy;
      return `add ${counted(count, 'host')} to zone ${az}, with ${counted(cpu, 'CPU')}, ${thousands(ram)} MiB of RAM and ${thousands(disk)} MiB of disk${count > 1 ? ' each' : ''}`;
    }
    case 'raise-quota':
      return `raise the quota ${remedy.team === undefined ? '' : `of team ${remedy.team} `}for ${remedy.resource} to ${thousands(remedy.to)}`;
  }
}

export function remedyLines({ remedies, remedies_together: together }: Remedies): string[] {
  const ways = remedies.map(describeRemedy);
  if (together.length > 0) ways.push(together.map(describeRemedy).join('; and '));
  if (ways.length === 0) return [];
  return [
    `For the whole request to fit${ways.length > 1 ? ', do one of these' : ''}:`,
    ...ways.map((way) => `  - ${way}`),
  ];
}

/**
 * Why a plan does not fit, and what would make it fit. Remedies for the whole request replace the advice about its
 * first VM.
 */
export function describeMisfit(failure: Failure, remedies: Remedies): string {
  const lines = remedyLines(remedies);
  const shown =
    lines.length > 0 && failure.code === 'unplaced' && failure.refusal.code === 'no-host'
      ? { ...failure, refusal: { ...failure.refusal, remedy: null } }
      : failure;
  return [describeFailure(shown), ...lines].join('\n');
}
