import { Argument, type Command, Option } from 'commander';
import type * as Commands from './commands';
import { collect, limit, percentage, wholeNumber } from './options';

/* The arguments and flags of the commands that run Billet itself. */

export type Add = (usage: string, handler: keyof typeof Commands, summary: string, ...examples: string[]) => Command;

const fenceOption = (whose: string): Option =>
  new Option('--fence-command <COMMAND>', `${whose}a shell command that powers off the lost host "$1"`).env(
    'BILLET_FENCE_COMMAND',
  );

const cephOption = (whose: string): Option =>
  new Option('--ceph-config <FILE>', `${whose}use storage pools, in the Ceph cluster of this ceph.conf`).env(
    'BILLET_CEPH_CONFIG',
  );

const cephUserOption = (text: string): Option => new Option('--ceph-user <NAME>', text).env('BILLET_CEPH_USER');

const keyOption = (whose: string): Option =>
  new Option('--backup-key <FILE>', `${whose}the key that snapshots are encrypted under`).env('BILLET_BACKUP_KEY');

const storeKeyOption = (text: string): Option => new Option('--store-key <FILE>', text).env('BILLET_STORE_KEY');

const oidcOption = (whose: string): Option =>
  new Option('--oidc <FILE>', `${whose}let people sign in through the OpenID provider of this file`).env('BILLET_OIDC');

const storeOption = (whose: string): Option =>
  new Option('--store <URL>', `${whose}a MongoDB URL or a SQLite file, if not that of the credentials`).env(
    'BILLET_STORE',
  );

const inFleet = (command: Command): Command =>
  command.addOption(
    new Option('--fleet <FOLDER>', "a fleet's folder (default: the local cluster)").env('BILLET_FLEET'),
  );

const forHolder = (command: Command): Command =>
  inFleet(command)
    .addArgument(new Argument('<ROLE>').choices(['operator', 'viewer', 'service', 'host', 'balancer']))
    .argument('<NAME>', "whose they are; a host's or a balancer's own name");

export function addClusterCommands(program: Command, add: Add): void {
  program.commandsGroup('Clusters:');
  add('up', 'up', 'Start a cluster on this machine', 'up --detach', 'up --simulate fleet.yml --detach --json')
    .option('--simulate <FLEET.yml>', 'use the simulated hosts of this file, and not QEMU')
    .addOption(
      new Option('--mongodb <URL>', 'keep the state in MongoDB, and not in the embedded store').env(
        'BILLET_MONGODB_URL',
      ),
    )
    .option('--balance <BACKEND>', 'run an HAProxy with this backend, on a free port; may be repeated', collect)
    .addOption(fenceOption(''))
    .addOption(keyOption(''))
    .addOption(storeKeyOption("where an encrypted store's key is now"))
    .addOption(oidcOption(''))
    .addOption(cephOption(''))
    .addOption(cephUserOption('the Ceph user (default: billet)'))
    .option('--port <PORT>', 'serve the dashboard and the API there (default: any free port)', wholeNumber(0, 65_535))
    .option('--listen <HOST:PORT>', 'serve /metrics, /livez and /readyz there')
    .option('--detach', 'run in the background, and return once it is ready');
  add('down', 'down', 'Stop it and its guests; its state is kept', 'down');
  add(
    'simulate',
    'simulate',
    'Rehearse a failure on a simulated fleet',
    'simulate crash web/0',
    'simulate unhealthy web/0',
    'simulate host-off rack-1',
    'simulate host-on rack-1',
    'simulate load web --cpu 80% --ram 40%',
  )
    .addArgument(
      new Argument('<ACTION>').choices([
        'crash',
        'reboot',
        'unhealthy',
        'healthy',
        'host-off',
        'host-cut',
        'host-on',
        'disk-full',
        'disk-free',
        'load',
      ]),
    )
    .argument('<TARGET>', 'GROUP/ID; for load a group, and for the host and disk actions a host')
    .option('--cpu <PERCENT>', 'load: the share of their vCPUs that its VMs use', percentage)
    .option('--ram <PERCENT>', 'load: the share of their memory', percentage);
  add('demo', 'demo', 'Deploy on real VMs, and roll a good and a bad version under load', 'demo');
  add(
    'serve',
    'serve',
    'Run one service of a fleet',
    'serve conductor --credentials /etc/billet/service.json --listen 9101',
    'serve compute-agent --config /etc/billet/agent.yml',
    'serve conductor --store mongodb://db1/billet',
    'serve compute-agent --name h1 --az z1 --data /var/lib/billet',
    'serve balancer --name lb1 --haproxy /run/haproxy/admin.sock',
  )
    .addArgument(
      new Argument('<SERVICE>').choices([
        'conductor',
        'scheduler',
        'health-signal',
        'compute-agent',
        'balancer',
        'api',
      ]),
    )
    .addOption(new Option('--listen <HOST:PORT>', 'serve /metrics, /livez and /readyz there').env('BILLET_LISTEN'))
    .addOption(
      new Option('--log-level <LEVEL>', 'the least that is logged')
        .choices(['debug', 'info', 'warn', 'error'])
        .env('BILLET_LOG_LEVEL'),
    )
    .addOption(storeOption('conductor and scheduler: '))
    .addOption(
      new Option('--config <FILE>', 'agent: its file, in place of the flags below').conflicts([
        'name',
        'az',
        'data',
        'network',
        'cpu',
        'ram',
        'disk',
        'accelerator',
        'migrationAddress',
        'migrationPorts',
        'forwardAddress',
        'simulate',
      ]),
    )
    .addOption(fenceOption('scheduler: '))
    .addOption(new Option('--http <HOST:PORT>', 'api: where it serves (default: 127.0.0.1:8080)').env('BILLET_HTTP'))
    .addOption(
      new Option('--tls <FILE>', 'api: serve HTTPS, with the key and certificate in this PEM file').env('BILLET_TLS'),
    )
    .addOption(
      storeKeyOption("conductor and scheduler: the store's key (default: encryption.key beside the credentials)"),
    )
    .addOption(oidcOption('api: '))
    .addOption(keyOption('scheduler: '))
    .addOption(cephOption('scheduler and agent: '))
    .addOption(cephUserOption('the Ceph user (default: billet-scheduler, and billet for an agent)'))
    .option('--haproxy <SOCKET>', "balancer: HAProxy's runtime API, as a path or HOST:PORT")
    .option('--server-options <TEXT>', 'balancer: added to each server, as in "check maxconn 100"')
    .option('--name <NAME>', "agent: the host's name; balancer: its own")
    .option('--az <ZONE>', "agent: the host's zone")
    .option('--data <FOLDER>', 'agent: where VMs, images and disks are kept')
    .option('--network <NAME>', 'agent: a network that the host is on; may be repeated (default: all)', collect)
    .option('--cpu <CORES>', 'agent: offer this many cores (default: all)', wholeNumber(1, 4096))
    .option('--ram <MIB>', 'agent: offer this much memory (default: all)', wholeNumber(1, 2 ** 32))
    .option('--disk <MIB>', 'agent: offer this much disk (default: the file system)', wholeNumber(1, 2 ** 32))
    .addOption(
      new Option('--accelerator <KIND>', 'agent: insist on KVM or on software emulation').choices(['kvm', 'tcg']),
    )
    .option('--forward-address <IP>', "agent: where guests' ports are offered", '127.0.0.1')
    .option('--migration-address <IP>', 'agent: take part in live migrations, and listen for them here')
    .option('--migration-ports <FIRST-LAST>', 'agent: the ports for them (default: 61000-61999)')
    .option('--simulate <FLEET.yml>', "agent: be this file's simulated hosts; scheduler: register its images");
  add('run-detached', 'runDetached', '');

  program.commandsGroup('Operating a fleet:');
  add(
    'init-fleet <FOLDER>',
    'initFleet',
    "Make a fleet's keys and its servers' settings, or renew them",
    'init-fleet fleet --server 10.0.0.1 --server 10.0.0.2 --server 10.0.0.3',
  ).option('--server <ADDRESS>', 'a machine for the bus and the store; may be repeated', collect);
  add(
    'init-store <FOLDER>',
    'initStore',
    'Join the new MongoDB servers; run it on one of them',
    'init-store /etc/billet',
  );
  forHolder(
    add(
      'issue-credentials',
      'issueCredentials',
      'Make credentials for a person, a service or one host',
      'issue-credentials viewer night-shift',
      'issue-credentials operator alice --team payments',
      'issue-credentials host h1 --fleet fleet',
    ),
  )
    .option('--team <TEAM>', "an operator's or a viewer's reach only this team's deployments")
    .option('--out <FILE>', 'where they go (default: NAME.json)');
  forHolder(
    add(
      'rotate-credentials',
      'rotateCredentials',
      'Give their holder a new key. The old one works until --finish',
      'rotate-credentials host h1 --fleet fleet --out h1-new.json',
      'rotate-credentials host h1 --fleet fleet --finish',
    ),
  )
    .addOption(new Option('--out <FILE>', 'where the new ones go (default: NAME.new.json)').conflicts('finish'))
    .option('--finish', 'take the old key back');
  forHolder(
    add('revoke-credentials', 'revokeCredentials', 'Take credentials back', 'revoke-credentials host h1 --fleet fleet'),
  );
  inFleet(add('credentials', 'credentials', 'List who has credentials', 'credentials --fleet fleet'));
  add(
    'token',
    'token',
    'Print your token for the dashboard and the HTTP API',
    'token',
    'token --credentials night-shift.json',
  );
  add(
    'stop-guests <AGENT.yml>',
    'stopGuests',
    "Shut down this host's guests, once its agent has stopped",
    'stop-guests /etc/billet/agent.yml',
  );
  add('doctor', 'doctor', "Check the bus, the store, versions, clocks and the hosts' set-up", 'doctor');
  add('parked', 'parked', 'List the commands that no service could take, or settle one', 'parked', 'parked retry 3')
    .addArgument(new Argument('[ACTION]').choices(['retry', 'discard']))
    .argument('[NUMBER]', 'from the list', wholeNumber(1, 2 ** 48))
    .addOption(limit(100));
  add(
    'backup <FILE>',
    'backup',
    'Write the whole store to a file, while it is in use',
    'backup monday.billet',
  ).addOption(storeOption(''));
  add(
    'restore <FILE>',
    'restore',
    'Fill an empty store from a backup, and leave it frozen',
    'restore monday.billet',
    'restore monday.billet --mongodb mongodb://db1/billet',
  )
    .addOption(storeOption(''))
    .addOption(storeKeyOption("the key of an encrypted backup (default: the cluster's)"))
    .option('--mongodb <URL>', 'move the local cluster to MongoDB');
  add(
    'encrypt-store',
    'encryptStore',
    "Encrypt the store's manifests and user data, or rotate their key",
    'encrypt-store --key /safe/billet.key',
  )
    .requiredOption('--key <FILE>', 'the key from now on; it is made if the file is not there')
    .addOption(storeKeyOption("the key until now (default: the cluster's)"))
    .addOption(storeOption(''));
  add(
    'confirm-restore',
    'confirmRestore',
    'Show how the hosts differ from the backup, ask, and end the freeze',
    'confirm-restore --dry-run',
    'confirm-restore',
  ).option('--dry-run', 'only show');
}
