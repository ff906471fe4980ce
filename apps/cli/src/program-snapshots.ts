import type { Command } from 'commander';
import type { Add } from './program-clusters';

/** `disruptive` adds the flags of a command that can take VMs down. */
export function addSnapshotCommands(program: Command, add: Add, disruptive: (command: Command) => Command): void {
  program.commandsGroup('Snapshots and disk files:');
  add(
    'take-snapshot <GROUP[/ID]>',
    'takeSnapshot',
    "Copy persistent disks to the backup store; a disk's id does for an orphan",
    '-d shop take-snapshot db/0',
    'take-snapshot disk-3f2a9c1d5e7b80',
  ).option('--full', 'store all of the disk, and not only what has changed');
  add('snapshots', 'snapshots', 'List snapshots, oldest first, and schedules that are failing', '-d shop snapshots');
  disruptive(
    add(
      'restore-disk <GROUP/ID> <SNAPSHOT>',
      'restoreDisk',
      "Give an instance a new disk with a snapshot's contents, and orphan its own",
      '-d shop restore-disk db/0 snapshot-91c04be1a77d23',
    ),
  );
  add(
    'delete-snapshot <ID>',
    'deleteSnapshot',
    'Delete a snapshot for good',
    'delete-snapshot snapshot-91c04be1a77d23',
  );
  add(
    'export-disk <SNAPSHOT_OR_DISK> <FILE>',
    'exportDisk',
    'Write a snapshot or a disk to a plain qcow2 file',
    'export-disk snapshot-91c04be1a77d23 db.qcow2',
  );
  add(
    'import-disk <FILE>',
    'importDisk',
    'Make an orphaned disk of a qcow2 or raw file',
    'import-disk db.qcow2 --az z1',
  )
    .requiredOption('--az <ZONE>', 'the zone to put it in')
    .option('--host <HOST>', 'this host of the zone (default: the one with the most room)');
  add('disk-jobs', 'diskJobs', 'List the snapshots, exports and imports that are under way', 'disk-jobs');
  add('cancel-disk-job <ID>', 'cancelDiskJob', 'Call one of them off', 'cancel-disk-job snapshot-91c04be1a77d23');
}
