import {
  type Attempt,
  counted,
  type Failure,
  type Funnel,
  type Obstacle,
  type Outage,
  type Refusal,
  type Sequel,
  type Straggler,
  thousands,
} from '@billet/contracts';
import ms from 'ms';
import { describeKeptDisk } from './snapshots';

type FailureOf<Code> = Extract<Failure, { code: Code }>;

export const funnelLines = (funnel: Funnel): string[] =>
  funnel
    .filter(({ removed }) => removed > 0)
    .map(
      ({ filter, removed, nearest }) =>
        `  ${filter} ruled out ${thousands(removed)}.${nearest.length > 0 ? ` Nearest: ${nearest.join('; ')}.` : ''}`,
    );

/** The first line completes "Cannot place X: ". */
export function refusalLines(refusal: Refusal): string[] {
  switch (refusal.code) {
    case 'no-host': {
      const { az, hosts, funnel, fitted, remedy } = refusal;
      return [
        `no host in zone ${az} fits (${thousands(hosts)} checked).`,
        ...funnelLines(funnel),
        ...(fitted > 0
          ? [
              `These figures count the room of ${counted(fitted, 'other new VM')} that did fit. New VMs start all or none.`,
            ]
          : []),
        ...(remedy === null ? [] : [`For this one VM: ${remedy}. The rest of the request may need more.`]),
      ];
    }
    case 'subnet-full': {
      const { network, az, subnets } = refusal;
      if (subnets.length === 0) return [`network ${network} has no subnet in zone ${az}.`];
      return [
        `network ${network} has no free address in zone ${az}: subnet ${subnets.join(', ')} is full.`,
        'Add a subnet, widen this one, or shrink its reserved and static ranges.',
      ];
    }
    case 'address-taken':
      return [`the static IP ${refusal.ip} is in use by ${refusal.holder}.`];
    case 'address-not-offered':
      return [`${refusal.ip} is no longer a static IP of network ${refusal.network} in its zone.`];
    case 'disk-unavailable':
      return [`disk ${refusal.disk} cannot be attached: ${refusal.why}.`];
    case 'pool-full':
      return [
        `pool ${refusal.pool} has ${thousands(refusal.free)} MiB free of the ${thousands(refusal.needed)} asked. Its limit is ${thousands(refusal.limit)}.`,
        'Delete orphans, give the pool more room in Ceph, or raise scheduler.overcommit.disk.',
      ];
    case 'strict-group':
      return [
        `the strict affinity group ${refusal.group} keeps it on ${refusal.host}, with the group's other members.`,
        'They can only move while all of them are off: stop them, and start them when the host is cordoned.',
      ];
    case 'room-being-made':
      return [`it is to go to ${refusal.host}, once smaller VMs have left that.`];
    case 'quota':
      return [
        `${refusal.team === undefined ? 'the deployment' : `team ${refusal.team}`} would need ${refusal.resource}: ${thousands(refusal.needed)}, and its quota is ${thousands(refusal.limit)}.`,
        ...(refusal.resource === 'disk' ? ['Orphans count too. "billet disks --orphaned" lists them.'] : []),
      ];
  }
}

const attemptLines = (attempts: readonly Attempt[]): string[] =>
  attempts.map(({ host, error }) => `  ${host}: ${error}`);

const oldVm = (running: boolean): string[] => (running ? ['Its current VM is still running.'] : []);

const OBSTACLES = {
  forbidden: 'its group has live_migration: false',
  'old-vm': 'an earlier version of Billet made its VM, and only its successor can migrate',
  'not-serving': 'its VM is not running and healthy',
  'being-changed': 'its VM is to be replaced, stopped or removed',
  'called-off': 'it no longer has to move',
};

/** The first line completes "X cannot migrate: ", and has no full stop. */
function obstacleLines(obstacle: Obstacle): string[] {
  switch (obstacle.kind) {
    case 'no-target': {
      const [first = '', ...rest] = refusalLines(obstacle.refusal);
      return [first.replace(/\.$/, ''), ...rest];
    }
    case 'failed':
      return [`${counted(obstacle.attempts.length, 'attempt')} failed`, ...attemptLines(obstacle.attempts)];
    case 'timeout':
      return [
        `the copy did not end within ${ms(obstacle.timeoutMs, { long: true })}`,
        "Raise migration's timeout or max_pause in the cloud config, or try when the guest is less busy.",
      ];
    case 'cancelled':
      return [`task ${obstacle.by} cancelled its migration`];
    default:
      return [OBSTACLES[obstacle.kind]];
  }
}

/** An obstacle in one line, with the reason of the host that came nearest. */
export function describeObstacle(obstacle: Obstacle): string {
  const last = obstacle.kind === 'failed' ? obstacle.attempts.at(-1) : undefined;
  if (last) return `${last.host}: ${last.error}`;
  const funnel = obstacle.kind === 'no-target' && obstacle.refusal.code === 'no-host' ? obstacle.refusal.funnel : [];
  const nearest = funnel.findLast(({ removed }) => removed > 0)?.nearest[0];
  return nearest === undefined ? (obstacleLines(obstacle)[0] ?? '') : `no host fits (${nearest})`;
}

function cannotMigrate(subject: string, obstacle: Obstacle): string[] {
  const [first = '', ...rest] = obstacleLines(obstacle);
  return [`${subject}: ${first}.`, ...rest];
}

const BLUE_GREEN =
  'A blue-green update needs room and quota for both sets of VMs. Make room, or use strategy: rolling.';

const NO_SURGE = {
  'not-allowed': 'set surge: true, so that a successor starts first',
  'no-room': 'make room for a successor to run beside it',
  disk: null,
  'static-ip': null,
} as const;

function floorLines({
  instance,
  healthy,
  floor,
  wanted,
  setting,
  noSurge,
  retryAfterSeconds,
}: FailureOf<'floor'>): string[] {
  const ways = [
    healthy < wanted ? 'repair the instances that are not healthy' : 'add an instance',
    noSurge && NO_SURGE[noSurge],
    `relax ${setting}`,
    'or run the command again with --force',
  ];
  const holds = noSurge === 'disk' ? 'a persistent disk' : 'a static IP';
  return [
    `Cannot take ${instance} down: its group has ${healthy} of ${wanted} healthy, and ${setting} sets a floor of ${floor}.`,
    ...(noSurge && !NO_SURGE[noSurge] ? [`It holds ${holds}, so a successor cannot start first.`] : []),
    ...(retryAfterSeconds === null ? [] : [`That may pass by itself: try again in ${retryAfterSeconds} seconds.`]),
    `Its VM is still running. Ways out: ${ways.filter((way) => way !== null).join('; ')}.`,
  ];
}

function linesOf(failure: Failure): string[] {
  switch (failure.code) {
    case 'unplaced': {
      const [first, ...rest] = refusalLines(failure.refusal);
      const tried =
        failure.attempts.length > 0 ? ['Hosts that failed to create it:', ...attemptLines(failure.attempts)] : [];
      return [
        `Cannot place ${failure.instance}: ${first ?? ''}`,
        ...rest,
        ...tried,
        ...(failure.blueGreen ? [BLUE_GREEN] : []),
        ...oldVm(failure.oldVmRunning),
      ];
    }
    case 'hosts-failed':
      return [
        `Cannot create ${failure.instance}: gave up after ${counted(failure.attempts.length, 'attempt')}.`,
        ...attemptLines(failure.attempts),
        ...oldVm(failure.oldVmRunning),
        'Repair those hosts, and run the command again.',
      ];
    case 'unhealthy':
      return [
        `${failure.instance} failed on ${failure.host}: ${failure.reason.replace(/\.$/, '')}.`,
        ...oldVm(failure.oldVmRunning),
      ];
    case 'floor':
      return floorLines(failure);
    case 'host-silent':
      return [
        `${failure.instance} is on ${failure.host}, which has stopped answering and may still be running its VM.`,
        `Bring the agent on ${failure.host} back, and what it was last told is carried out. If it is gone for good: billet forget-host ${failure.host}`,
      ];
    case 'balancer-silent':
      return [
        `${failure.instance} waits for balancer ${failure.balancer}, which has not confirmed backend ${failure.backend} for a minute. Going on would lose requests.`,
        `"billet endpoints" shows what it last said. Repair it, or if it is gone for good: billet forget-balancer ${failure.balancer}`,
      ];
    case 'backend-unserved':
      return [
        `${failure.instance} would move from backend ${failure.from} to ${failure.to}, which no balancer serves, and so would get no traffic.`,
        `Correct load_balancer's name, or add ${failure.to} to a balancer, or run the command again with --force.`,
      ];
    case 'has-disk':
      return [
        `${failure.instance} has a persistent disk on ${failure.host}.`,
        ...(failure.obstacle && !failure.stopped ? cannotMigrate('It cannot migrate', failure.obstacle) : []),
        `${failure.stopped ? 'It is stopped, and a disk moves only as its VM starts. Start it and drain' : 'Drain'} with --move-disks to move its data, or with --in-place to have it off until the host is uncordoned.`,
        ...(failure.obstacle || failure.stopped ? [] : ['With --live it migrates, and keeps running.']),
      ];
    case 'not-migrated':
      return cannotMigrate(`${failure.instance} stays on ${failure.host}`, failure.obstacle);
    case 'not-snapshotted':
      return [
        `Cannot take a snapshot of ${failure.instance}: ${failure.error}.`,
        ...(failure.beforeUpdate
          ? ['It was not updated, since its group has before_update. Mend the cause, or deploy without that setting.']
          : []),
      ];
    case 'not-drained': {
      const { timeoutMs, left, stragglers } = failure;
      return [
        `The drain ${timeoutMs === null ? 'can get no further' : `timed out after ${ms(timeoutMs, { long: true })}`}, with ${counted(left, 'instance')} left. Nothing more is evicted.`,
        ...stragglers.map((one) => describeStraggler({ ...one, state: one.failure ? 'stuck' : 'moving' })),
      ];
    }
    case 'uncordoned':
      return [`Task ${failure.by} uncordoned ${failure.host}, so nothing more is evicted.`];
    case 'cancelled':
      return [
        `Task ${failure.by} cancelled it. What was already updated stays so. "billet resume" goes on, and "billet rollback" goes back.`,
      ];
    case 'superseded':
      return [`Task ${failure.by} took over before this one had finished.`];
    case 'refused':
      return [failure.message];
  }
}

function sequelLines(sequel: Sequel): string[] {
  switch (sequel.step) {
    case 'paused':
      return [
        'The rollout is paused, as on_failure says. "billet resume" tries again, and "billet rollback" goes back.',
      ];
    case 'rolling-back':
      return [`Rolling back to revision ${sequel.revision}.`];
    case 'rolled-back':
      return [
        `Rolled back to revision ${sequel.revision}.`,
        ...(sequel.snapshots ?? []).map(
          ({ instance, snapshot }) => `${instance} ${describeKeptDisk(instance, snapshot)}`,
        ),
      ];
    case 'rollback-failed':
      return [
        sequel.failure.code === 'refused'
          ? `The rollout has halted, and is not rolled back to revision ${sequel.revision}.`
          : `The rollback to revision ${sequel.revision} failed too. "billet resume" tries it again.`,
        ...linesOf(sequel.failure),
      ];
  }
}

export const describeFailure = (failure: Failure, sequel: Sequel | null = null): string =>
  [...linesOf(failure), ...(sequel ? sequelLines(sequel) : [])].join('\n');

export const describeOutage = ({ az, silent, of }: Outage): string =>
  `healing holds back: ${az === null ? `${thousands(silent)} of ${counted(of, 'host')} ${silent === 1 ? 'is' : 'are'}` : `all ${thousands(of)} hosts of zone ${az} are`} silent, which may be the network's fault`;

export const firstLineOf = (failure: Failure): string => describeFailure(failure).split('\n', 1).join('');

const STANDINGS = {
  moving: 'is on its way',
  rollout: 'waits for the rollout, which has to change it first',
  resting: 'is stopped in place, until the host is uncordoned',
  waiting: 'waits',
  stuck: 'is blocked',
};

export const describeStraggler = ({ instance, host, state, failure }: Straggler): string =>
  `${instance} on ${host} ${STANDINGS[state]}${failure ? `: ${linesOf(failure).join('\n  ')}` : ''}`;
