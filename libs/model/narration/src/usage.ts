import { type Recommendation, thousands } from '@billet/contracts';
import ms from 'ms';

export function describeRate(bytesPerSecond: number): string {
  const [unit, name] = bytesPerSecond >= 2 ** 20 ? [2 ** 20, 'MiB'] : [2 ** 10, 'KiB'];
  return `${thousands(Math.round(bytesPerSecond / unit))} ${name}/s`;
}

export const describeHistory = (time: number): string => (time > 0 ? ms(time, { long: true }) : 'none');

export const describeAmount = ({ cpu, ram }: Recommendation['frees']): string => `${cpu} vCPU, ${thousands(ram)} MiB`;

export const describeVerdict = ({ verdict, recommended }: Recommendation): string =>
  ({
    change: recommended ?? '',
    keep: 'keep it',
    'too-little-history': 'too little history',
    'no-type-fits': 'no type is large enough',
  })[verdict];
