import { Argument, Command, Option } from 'commander';
import { collect, type Globals, limit, refuseRepeatedFlags, wholeNumber } from './options';
import { addCapacityCommands } from './program-capacity';
import { type Add, addClusterCommands } from './program-clusters';
import { addSnapshotCommands } from './program-snapshots';
import type { Session } from './session';

/*
 * The CLI's commands, arguments and flags. What a command does is loaded only when it runs, which keeps --help quick.
 */

const EXAMPLES = `
Examples:
  billet up --detach
  billet update-cloud-config cloud-config.yml
  billet upload-image app.qcow2 --os app --version 1
  billet deploy shop.yml
  billet -d shop instances

Exit status: 0 done, 1 refused or failed, 2 bad usage or a bad file.
BILLET_HOME is a local cluster's folder (~/.billet). BILLET_CREDENTIALS names a fleet instead.`;

const withDocument = (command: Command): Command =>
  command
    .option('-o, --ops-file <FILE>', 'apply an ops file; may be repeated', collect)
    .option('-v, --var <NAME=VALUE>', 'set a variable; may be repeated', collect)
    .option('-l, --vars-file <FILE>', 'read variables from a YAML file; may be repeated', collect)
    .option('--var-file <NAME=FILE>', "set a variable to a file's text; may be repeated", collect)
    .option('--vars-env <PREFIX>', 'read variables from the environment, as PREFIX_name; may be repeated', collect)
    .option('--vars-store <FILE>', 'generate the declared variables that have no value, and keep them in this file');

const withForce = (command: Command): Command =>
  command.option('--force', 'ignore the floor, for as long as this task runs');

/** The flags that a deploy shares with its plan. */
const withManifest = (command: Command): Command =>
  withForce(withDocument(command))
    .option('--team <TEAM>', 'the team that the deployment is to belong to')
    .option('--reattach', 'new instances take back the orphaned disks that their group and index last had');

const withDryRun = (command: Command): Command => command.option('--dry-run', 'show the plan, and change nothing');

/** The flags of a command that can take VMs down. */
const disruptive = (command: Command): Command => withDryRun(withForce(command));

const revision = wholeNumber(1, 2 ** 31);

export function buildProgram(): Command {
  const program = new Command('billet')
    .description('Places virtual machines on your own hosts, keeps them healthy, and changes them without downtime.')
    .addOption(new Option('-d, --deployment <NAME>', 'the deployment to work on').env('BILLET_DEPLOYMENT'))
    .addOption(new Option('--credentials <FILE>', 'act with these, from issue-credentials').env('BILLET_CREDENTIALS'))
    .option('-n, --non-interactive', 'do not ask for confirmation')
    .option('--json', 'put one JSON value on standard output, and nothing else')
    .option('--no-wait', 'return once the task is accepted')
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
    .showHelpAfterError('Run it with --help to see how.')
    .addHelpText('after', EXAMPLES)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));

  const add: Add = (usage, handler, summary, ...examples) =>
    program
      .command(usage, { hidden: summary === '' })
      .description(summary)
      .addHelpText(
        'after',
        `\nExample${examples.length > 1 ? 's' : ''}:\n${examples.map((line) => `  billet ${line}`).join('\n')}`,
      )
      .action(async (...args: unknown[]) => {
        const [{ runCommand }, handlers] = await Promise.all([import('./session'), import('./commands')]);
        const run = handlers[handler] as (session: Session, ...rest: unknown[]) => Promise<void> | void;
        await runCommand(program.opts<Globals>(), (session) => run(session, ...args));
      });

  addClusterCommands(program, add);

  program.commandsGroup('Setting up:');
  withDryRun(
    withDocument(
      add(
        'update-cloud-config <FILE>',
        'updateCloudConfig',
        'Set the zones, VM types and networks, and show what that changes',
        'update-cloud-config cloud-config.yml',
      ),
    ),
  );
  add(
    'upload-image <FILE_OR_URL>',
    'uploadImage',
    'Add a qcow2 or raw disk image',
    'upload-image app.qcow2 --os app --version 1',
    'upload-image https://example.com/app.qcow2 --os app --version 2 --sha256 SUM',
  )
    .requiredOption('--os <NAME>', "what a manifest's stemcell calls it")
    .requiredOption('--version <V>', 'its version')
    .option('--sha256 <SUM>', 'refuse it unless it has this checksum')
    .option('--architecture <NAME>', 'what it runs on', 'x86_64');

  add('delete-image <OS/VERSION>', 'deleteImage', 'Delete an image that nothing needs', 'delete-image app/1');

  program.commandsGroup('Deploying:');
  withManifest(
    add(
      'plan <FILE>',
      'plan',
      'Show what a deploy would do, and change nothing',
      'plan shop.yml -o scale.yml -v web=5',
    ),
  );
  withDryRun(
    withManifest(
      add(
        'deploy <FILE>',
        'deploy',
        'Show the plan, ask, and carry it out',
        'deploy shop.yml',
        '-n deploy shop.yml -l secrets.yml --no-wait',
      ),
    ),
  );
  withDocument(
    add(
      'interpolate <FILE>',
      'interpolate',
      'Print a file with its ops and variables applied',
      'interpolate shop.yml -o scale.yml -v web=5',
    ),
  ).option('--var-errs', 'fail if a variable has no value');
  disruptive(
    add('rollback', 'rollback', 'Return to an earlier revision', '-d shop rollback', '-d shop rollback 4'),
  ).argument('[REVISION]', 'one that succeeded (default: the last)', revision);
  add('pause', 'pause', 'Hold a rollout, once what is in flight has finished', '-d shop pause');
  disruptive(add('resume', 'resume', 'Go on with a rollout that is paused, cancelled or failed', '-d shop resume'));
  add('cancel', 'cancel', 'End a rollout where it stands, with no rollback', '-d shop cancel');
  disruptive(add('scale <GROUP>', 'scale', "Change a group's count", '-d shop scale web 5')).argument(
    '<N>',
    'the new count',
    wholeNumber(0, 100_000),
  );
  disruptive(
    add(
      'resize <GROUP> <VM_TYPE>',
      'resize',
      "Change a group's VM type, until the next deploy",
      '-d shop resize web large',
    ),
  );
  disruptive(
    add(
      'evict <GROUP/ID>',
      'evict',
      'Move an instance to another host, if its budget allows that now',
      '-d shop evict web/0',
    ),
  ).option('--move-disks', 'move its disk too, and do not restart it where the disk is');
  withDryRun(
    add(
      'migrate <GROUP/ID>',
      'migrate',
      'Move a running VM to another host, without restarting it',
      '-d shop migrate db/0',
      '-d shop migrate db/0 --to h3',
    ),
  ).option('--to <HOST>', 'this host, and no other');
  add('migrations', 'migrations', 'List live migrations, with their progress', 'migrations');
  add('cancel-migration <GROUP/ID>', 'cancelMigration', 'Call a live migration off', '-d shop cancel-migration db/0');
  disruptive(
    add('stop <GROUP[/ID]>', 'stop', 'Power off, until "start"', '-d shop stop web/0', '-d shop stop web --hard'),
  ).option('--hard', 'delete the VM too, and keep the instance, its address and its disk');
  withDryRun(add('start <GROUP[/ID]>', 'start', 'Start what was stopped', '-d shop start web/0'));
  disruptive(
    add(
      'restart <GROUP[/ID]>',
      'restart',
      'Boot VMs again, each with its own root disk',
      '-d shop restart web',
      '-d shop restart web/0 --hard',
    ),
  ).option('--hard', 'do not ask the guests to shut down, as for one that hangs');
  disruptive(
    add(
      'recreate <GROUP[/ID]>',
      'recreate',
      'Replace VMs with new ones like them',
      '-d shop recreate web/0',
      '-d shop recreate web',
    ),
  ).option('--fresh-disk', 'accept an empty disk in place of one that was lost with its host');
  disruptive(
    add(
      'attach-disk <GROUP/ID> <DISK>',
      'attachDisk',
      'Give an instance an orphaned disk in place of its own',
      '-d shop attach-disk db/0 disk-3f2a9c1d5e7b80',
    ),
  );
  withDryRun(
    add('delete-disk <DISK>', 'deleteDisk', 'Delete an orphaned disk for good', 'delete-disk disk-3f2a9c1d5e7b80'),
  );
  withDryRun(
    add(
      'delete-deployment',
      'deleteDeployment',
      'Delete all of its VMs, and orphan its disks',
      '-d shop delete-deployment',
    ),
  );

  add(
    'set-team [TEAM]',
    'setTeam',
    'Hand a deployment to a team, with its disks, snapshots and history',
    '-d shop set-team payments',
    '-d shop set-team --none',
  ).option('--none', 'take it from its team');

  addSnapshotCommands(program, add, disruptive);

  program.commandsGroup('Hosts and healing:');
  const onHosts = (name: 'cordon' | 'uncordon' | 'drain', summary: string, ...more: string[]): Command =>
    add(`${name} [HOST...]`, name, summary, `${name} h1`, `${name} --zone z2`, ...more).option(
      '--zone <ZONE>',
      'all hosts of this zone; may be repeated',
      collect,
    );
  const emptying = (command: Command): Command =>
    withDryRun(command).option('--timeout <TIME>', 'evict nothing more after this long, as in 30s or 2h');
  onHosts('cordon', 'Place no new VMs on hosts');
  onHosts('uncordon', 'Use them again, and end their drains');
  withForce(
    emptying(onHosts('drain', 'Cordon hosts and empty them, within every budget', 'drain h1 --in-place --timeout 10m')),
  )
    .addOption(new Option('--move-disks', 'instances with disks move, with their data').conflicts('inPlace'))
    .option('--in-place', 'instances with disks stop, and start again on "uncordon"')
    .option('--live', 'migrate VMs, even if the cloud config has live migration off');
  emptying(add('rebalance', 'rebalance', 'Even the hosts out, with the fewest moves', 'rebalance --dry-run'));
  emptying(
    add(
      'consolidate',
      'consolidate',
      'Empty as many hosts as can be spared, and leave them cordoned',
      'consolidate --dry-run',
      'consolidate --spare 1',
    ),
  ).addOption(
    new Option('--spare <N>', 'free this many fewer in each zone, to leave room for healing')
      .default(0)
      .argParser(wholeNumber(0, 20_000)),
  );
  add(
    'healing',
    'healing',
    'Show or switch healing, for the whole fleet',
    'healing',
    'healing off',
    'healing on --force',
  )
    .addArgument(new Argument('[SETTING]').choices(['on', 'off']))
    .option('--force', 'heal the hosts that are silent now, however many they are');
  withDryRun(
    add('forget-host <HOST>', 'forgetHost', 'Give up a silent host for good, with its VMs and disks', 'forget-host h3'),
  );
  add('forget-balancer <NAME>', 'forgetBalancer', 'Stop waiting for a balancer that is gone', 'forget-balancer lb2');

  program.commandsGroup('Looking:');
  add('find <TEXT>', 'find', 'Find an instance, host, disk or task by any of its names', 'find 10.0.1.23');
  add('deployments', 'deployments', 'List deployments', 'deployments');
  add(
    'instances',
    'instances',
    'List instances, now or in the past',
    '-d shop instances',
    '-d shop instances --at 2031-05-04T12:00:00Z',
    '-d shop instances --at "10m ago"',
  ).option('--at <TIME>', 'as they were then: a date and time, milliseconds since 1970, or "10m ago"');
  add('vms', 'vms', 'List VMs, with those that are coming and going', '-d shop vms');
  add('history', 'history', "List a deployment's revisions", '-d shop history');
  add('manifest', 'manifest', 'Print the deployed manifest, secrets included', '-d shop manifest > shop.yml').option(
    '--revision <N>',
    'that of an earlier revision',
    revision,
  );
  add('diff', 'diff', 'Show what changed between two revisions, with secrets masked', '-d shop diff 3 7')
    .argument('<FROM>', 'a revision', revision)
    .argument('<TO>', 'another', revision);
  add('cloud-config', 'cloudConfig', 'Print the cloud config', 'cloud-config > cloud-config.yml');
  add('budgets', 'budgets', "List each group's floor, and the disruptions that it allows now", 'budgets');
  add(
    'endpoints',
    'endpoints',
    'List what load balancers are to send traffic to',
    'endpoints',
    '-d shop endpoints --json',
  );
  add('hosts', 'hosts', 'List hosts, with their use against their capacity', 'hosts');
  add('teams', 'teams', 'List teams, with what each uses of its quota', 'teams');
  add('images', 'images', 'List images', 'images');
  add('pools', 'pools', 'List storage pools, and how much of each is claimed', 'pools');
  add('disks', 'disks', 'List persistent disks', 'disks --orphaned').option(
    '--orphaned',
    'only those that no instance has',
  );
  add(
    'explain <GROUP[/ID]>',
    'explain',
    'Say why an instance is where it is, or why it is nowhere',
    '-d shop explain web/0',
  );
  add('logs <GROUP/ID>', 'logs', "Print a guest's serial console", '-d shop logs web/0');
  add(
    'ssh <GROUP/ID> [COMMAND...]',
    'ssh',
    'Open a shell in a guest, or run a command there',
    '-d shop ssh web/0',
    '-d shop ssh web/0 -- df -h /',
  );
  add(
    'console <GROUP/ID>',
    'attachConsole',
    "Attach to a guest's serial console; Ctrl-] leaves",
    '-d shop console web/0',
  );
  add('tasks', 'tasks', 'List tasks', 'tasks', '-d shop tasks --limit 5').addOption(limit(50));
  add('task <ID>', 'task', "Print a task's log, and follow it to its end", 'task 4be1c09a77d2');
  add(
    'events',
    'events',
    'List events',
    '-d shop events --instance db/0 --since "12h ago"',
    'events --host h1 --limit 50 --json',
  )
    .option('--instance <GROUP/ID>', 'only those of this instance')
    .option('--host <HOST>', 'only those of this host, and of the VMs on it')
    .option('--task <ID>', 'only those of this task')
    .option('--since <TIME>', 'only from this time on: a date and time, or "10m ago"')
    .option('--until <TIME>', 'only up to this time')
    .addOption(limit(10_000));

  add(
    'audit',
    'audit',
    'List who did what, and what was refused',
    'audit --since "1d ago"',
    '-d shop audit --actor alice --json',
  )
    .option('--actor <NAME>', 'only what this actor did')
    .option('--team <TEAM>', "only what this team's members did")
    .option('--since <TIME>', 'only from this time on: a date and time, or "10m ago"')
    .option('--until <TIME>', 'only up to this time')
    .addOption(limit(1000));

  addCapacityCommands(program, add);

  program.commandsGroup('About:');
  add(
    'completion',
    'completion',
    'Print a script that completes commands in a shell',
    'completion bash >> ~/.bashrc',
  ).addArgument(new Argument('<SHELL>').choices(['bash', 'zsh', 'fish']));
  add(
    'schema',
    'schema',
    "Print a JSON Schema for editors, or an API's document",
    'schema manifest > manifest.json',
  ).addArgument(new Argument('<NAME>').choices(['manifest', 'cloud-config', 'openapi', 'asyncapi']));
  add('version', 'version', "Print Billet's version", 'version');
  refuseRepeatedFlags(program);
  return program.helpCommand('help [COMMAND]', 'Show the help of a command');
}
