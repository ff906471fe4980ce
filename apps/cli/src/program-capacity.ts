import type { Command } from 'commander';
import type { Add } from './program-clusters';

export function addCapacityCommands(program: Command, add: Add): void {
  program.commandsGroup('Capacity and discovery:');
  add(
    'what-if',
    'whatIf',
    'Show what the loss of a host or a zone would do',
    'what-if --lose-any-host',
    'what-if --lose-zone z1',
  )
    .option('--lose-host <HOST>', 'lose this host')
    .option('--lose-zone <ZONE>', 'lose every host of this zone')
    .option('--lose-any-host', 'lose the worst single host');
  add('usage', 'usage', 'List what each VM uses now', '-d shop usage');
  add(
    'recommend',
    'recommend',
    'List the groups that another VM type would fit better',
    'recommend --min-history 7d',
  ).option('--min-history <TIME>', 'judge no group on less history than this', '24h');
  add('inventory', 'inventory', "Print the instances as Ansible's dynamic inventory", 'inventory')
    .option('--list', 'print all of it, as with no flag')
    .option('--host <NAME>', "print only this host's variables");
}
