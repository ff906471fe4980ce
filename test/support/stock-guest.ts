import { execFileSync } from 'node:child_process';

export const stockGuest = (kind: 'bios' | 'uefi') =>
  execFileSync('bash', ['infra/guest/build-stock.sh', kind], { encoding: 'utf8' }).trim();
