import type { Difference } from '@billet/contracts';

/** Words for one difference, and for what confirming the restore does about it. */
export function describeDifference({ kind, host, deployment, id, instance }: Difference): string {
  const whose = [deployment, instance].filter((part) => part !== null).join('/');
  const what = `${id ?? ''}${whose && ` of ${whose}`}`;
  switch (kind) {
    case 'unknown-vm':
      return `${host} has ${what}, which the backup does not. It will be removed.`;
    case 'running-vm':
      return `${host} runs ${what}, which is off in the backup. It will be stopped.`;
    case 'missing-vm':
      return `${host} no longer has ${what}. It will be made again.`;
    case 'moved-vm':
      return `${host} has ${what}, which has migrated there since the backup. It stays, with its disk.`;
    case 'adopted-vm':
      return `${host} has ${what}, which is newer than the backup. It is adopted, with its disk. If it differs from the backup's manifest, it is replaced through the gate.`;
    case 'unknown-disk':
      return `${host} has ${what}, which the backup does not. It may hold newer data, and is kept as an orphan.`;
    case 'missing-disk':
      return `${host} no longer has ${what}. No empty disk will take its place.`;
    case 'unknown-host':
      return `${host} is not in the backup. It will join the fleet. Disks on it are kept as files, and not listed.`;
    case 'silent-host':
      return `${host} does not answer. What it runs is unknown, and may use addresses that will be given out again. If it can use storage pools, it is barred from them first.`;
  }
}
