import {
  type BilletEvent,
  counted,
  type DeploymentEvent,
  type EventOf,
  imageName,
  isoTime,
  type Recorded,
  thousands,
  type Why,
} from '@billet/contracts';
import { describeObstacle, describeOutage, describeStraggler, firstLineOf, refusalLines } from './failures';
import { poolWords } from './pools';
import { snapshotWords } from './snapshots';

export const REASONS: Record<Why, string> = {
  new: 'new instance',
  update: 'launch spec changed',
  rollback: 'rollback',
  disk: 'disk changed',
  address: 'address changed',
  placement: 'its host no longer meets the rules',
  recreate: 'recreate',
  heal: 'its VM failed',
  evict: 'eviction',
  migrate: 'migration',
  drain: 'drain',
  start: 'start',
  restart: 'restart',
  stop: 'stop',
  'scale-in': 'scale-in',
  'group-removed': 'group removed',
  'zone-removed': 'zone removed',
  rebalance: 'evening out zones',
  withdrawn: 'not needed after all',
};

const some = (names: readonly string[]): string =>
  names.length > 5 ? `${names.slice(0, 5).join(', ')} and ${names.length - 5} more` : names.join(', ');

const byForce = ({ forced, actor }: Recorded<EventOf<'VmCleared' | 'VmPowerOffOrdered'>>): string =>
  forced ? `, forced by ${actor} past the floor of ${forced.floor} (${forced.setting})` : '';

/** An event that has been narrowed to one instance has that instance's name in front. */
const whoOf = ({ instances, about }: Recorded<{ instances: readonly string[] }>): string =>
  about === null ? counted(instances.length, 'instance') : 'is';

const pauseText = (pauseMs: number | null): string =>
  pauseMs === null ? 'which has not reported it' : `with a pause of ${thousands(pauseMs)} ms`;

function migrationWords(event: Extract<DeploymentEvent, { migration: string }>): string {
  switch (event.type) {
    case 'MigrationRequested':
      return `asking for a host for ${event.vm} to migrate to (${REASONS[event.why]})`;
    case 'MigrationRefused':
      return `cannot migrate: ${describeObstacle({ kind: 'no-target', refusal: event.refusal })}`;
    case 'MigrationPlaced':
      return `migrating to ${event.host}`;
    case 'MigrationRerouted':
      return 'its requests go through the target from now on';
    case 'MigrationCopyOrdered':
      return 'copying its disks, and then its memory';
    case 'MigrationHandedOver':
      return 'handed over to the target';
    case 'MigrationCalledOff':
      return `calling the migration off: ${describeObstacle(event.obstacle)}`;
    case 'MigrationAbandoned':
      return 'the migration is abandoned, and the VM stays where it was';
    case 'MigrationMoved':
      return `moved to the target, ${pauseText(event.pauseMs)}`;
    case 'MigrationBooked':
      return 'the move is stored';
    case 'MigrationJudged':
      return event.healthy
        ? 'healthy on the target, so the copy on the source is removed'
        : "not healthy on the target, so the source's copy of any persistent disk is kept as an orphan";
    case 'MigrationStalled':
      return 'a host of the migration does not answer, so what it has is kept until it does';
    case 'MigrationCleared':
      return 'nothing is left of the migration on its hosts';
    case 'MigrationReleased':
      return 'the migration gave back its claim';
  }
}

const GROWTH_OUTCOMES = {
  grown: 'its disk has grown',
  refused: 'its host has no room to grow its disk, so its VM is replaced',
  timeout: 'its disk did not grow in time, so its VM is replaced',
};

function wordsFor(event: Recorded<BilletEvent>): string {
  if (event.type === 'ClaimsHandedOver')
    return `${event.instance} migrated from ${event.from} to ${event.to}, ${pauseText(event.pauseMs)}`;
  if ('migration' in event) return migrationWords(event);
  switch (event.type) {
    case 'TaskAccepted':
      return `accepted: ${event.description}${event.force ? ', by force' : ''}`;
    case 'TaskFaltered':
      return event.sequel?.step === 'rolling-back' ? 'the update has failed' : 'the task has failed, and is winding up';
    case 'TaskEnded':
      return event.failure ? `failed: ${firstLineOf(event.failure)}` : 'done';
    case 'ActionAudited':
      return `${event.command} ${event.outcome}: ${event.detail}`;
    case 'TeamChanged':
      return event.team === null ? 'it belongs to no team' : `it belongs to team ${event.team}`;
    case 'DeploymentAssigned':
      return `${event.deployment} belongs to ${event.team === null ? 'no team' : `team ${event.team}`}`;
    case 'RolloutPaused':
      return 'paused: what is in flight finishes, and nothing more begins';
    case 'RolloutResumed':
      return 'resumed';
    case 'GroupSwapped':
      return `${event.group}: traffic moves to the new VMs`;
    case 'HealingSwitched':
      return `healing is ${event.on ? 'on' : 'off'}`;
    case 'MigrationConfigured':
      return `live migration is ${event.settings.live ? 'on' : 'off'}`;
    case 'VmGrowthRequested':
      return `asking for room for a disk of ${thousands(event.size)} MiB`;
    case 'VmGrowthGranted':
      return `growing its disk to ${thousands(event.size)} MiB, while ${event.vm} runs`;
    case 'VmGrowthEnded':
      return GROWTH_OUTCOMES[event.outcome];
    case 'DiskGrown':
      return `the disk of ${event.vm} has room for ${thousands(event.size)} MiB`;
    case 'BalancerJoined':
      return `balancer ${event.balancer} serves backend ${event.backend}`;
    case 'BalancerLeft':
      return `balancer ${event.balancer} ${event.backend === null ? 'is forgotten' : `no longer serves backend ${event.backend}`}`;
    case 'RevisionDeclared':
      if (event.restores) return `revision ${event.revision}: rolling back to revision ${event.restores.revision}`;
      return `revision ${event.revision}: ${event.manifest === null ? 'delete everything' : counted(event.spec.groups.length, 'group')}`;
    case 'DeploymentDeleted':
      return 'the deployment is gone';
    case 'GroupScaled':
      return `${event.group} is to have ${counted(event.count, 'instance')}${event.load ? `: ${event.load.cpu === undefined ? 'memory' : 'CPU'} use is ${event.load.cpu ?? event.load.ram ?? 0}% over ${counted(event.load.vms, 'VM')}, and the target is ${event.load.target}%` : ''}`;
    case 'DrainJoined':
      return `${event.terms.task === null ? 'no longer being drained, and still cordoned' : 'being drained'}: ${some(event.hosts)}`;
    case 'DrainLeft':
      return `no longer being drained: ${some(event.hosts)}`;
    case 'HostRezoned':
      return `${event.host} is now in zone ${event.az}`;
    case 'EvictionRequested':
      return 'is to leave its host';
    case 'EvictionBlocked':
      return `stays on its host: ${firstLineOf(event.failure)}`;
    case 'EvictionRetried':
      return 'trying again to leave its host';
    case 'HostsCordoned':
      return `cordoned: ${some(event.hosts)}`;
    case 'HostsUncordoned':
      return `uncordoned: ${some(event.hosts)}`;
    case 'DrainBegan':
      return event.targets.length > 0
        ? `moving ${counted(event.targets.length, 'VM')}, as planned`
        : 'cordoned, and draining';
    case 'DrainHeldUp':
      return [
        ...event.stragglers.slice(0, 10).map(describeStraggler),
        ...(event.stragglers.length > 10 ? [`and ${event.stragglers.length - 10} more`] : []),
      ].join('\n');
    case 'DrainAdvanced':
      return `off the host: ${some(event.instances)}. ${counted(event.left, 'VM')} left`;
    case 'HostsDrained':
      return `drained: ${some(event.hosts)}${event.disks.length > 0 ? `. Disks that stay there: ${some(event.disks)}` : ''}`;
    case 'GroupSeated':
      return `${event.group} has its instances and zones`;
    case 'GroupRemoved':
      return `group ${event.group} is gone`;
    case 'InstanceAdded':
      return `added in ${event.az}${event.relieves ? ` (${REASONS[event.relieves.why]})` : ''}${event.reclaims ? `, with disk ${event.reclaims.id}` : ''}`;
    case 'InstanceReseated':
      return `now belongs in ${[event.az, ...event.staticIps.map(({ ip }) => ip)].join(' at ')} (${REASONS[event.why]})`;
    case 'InstanceMigrated':
      return `is now ${event.group}/${event.index}`;
    case 'InstanceRetired':
      return `is to be removed (${REASONS[event.why]})`;
    case 'InstanceOutgoing':
      return 'keeps running for now, and is removed later in the rollout';
    case 'InstanceDismissed':
      return 'is to be removed now';
    case 'InstanceReinstated':
      return 'stays after all';
    case 'InstancesHeld':
      return `${whoOf(event)} to ${{ none: 'start', stopped: 'stop', detached: 'stop hard' }[event.hold]}`;
    case 'RecreateRequested':
      return event.about === null ? `${whoOf(event)} to recreate` : 'is to be recreated';
    case 'RestartRequested':
      return `${whoOf(event)} to restart${event.hard ? ' hard' : ''}`;
    case 'RestartCalledOff':
      return 'is not restarted after all';
    case 'DiskAttachRequested':
      return `is to get ${event.copy ? 'a copy of ' : ''}disk ${event.disk.id}`;
    case 'ReplacementDeferred':
      if (event.fallback === null) return 'gave up its turn';
      return event.fallback === 'move-disk'
        ? 'does not fit its host, so its disk moves'
        : 'no room for two VMs, so the old one goes first';
    case 'InstanceFailed':
      return `${firstLineOf(event.failure)}${event.tolerated ? ' The update goes on, within min_successful_percent.' : ''}`;
    case 'InstanceRetried':
      return 'trying again';
    case 'DiskDetached':
      return `gave up disk ${event.disk}`;
    case 'DiskReturned':
      return event.unused ? `disk ${event.disk} was never used` : `disk ${event.disk} is now an orphan`;
    case 'InstanceRemoved':
      return 'removed';
    case 'VmRequested':
      return `asking for a host for ${event.vm} (${REASONS[event.why]}${event.canary ? ', canary' : ''}${event.green ? ', green' : ''})`;
    case 'VmPlaced':
      return `${event.vm} placed on ${[event.host, ...event.addresses.map(({ ip }) => ip)].join(' at ')}${event.az === undefined ? '' : `, in ${event.az}, as its own zone has no room`}`;
    case 'VmRefused':
      return `${event.vm} was refused: ${refusalLines(event.refusal)[0] ?? ''}`;
    case 'VmCreated':
      return `${event.vm} is ready to start`;
    case 'VmCreateFailed':
      return `${event.host} failed to create ${event.vm}: ${event.error}`;
    case 'VmStartOrdered':
      return `${event.vm} is to start`;
    case 'VmStarted':
      return `${event.vm} is booting`;
    case 'VmCrashed':
      return `${event.vm} crashed: ${event.detail}`;
    case 'VmForwarded':
      return `${event.vm} has ${counted(event.forwards.length, 'forwarded port')}`;
    case 'VmJudged':
      return `${event.vm} is ${event.health}${event.reason === null ? '' : `: ${event.reason}`}`;
    case 'VmVerdictAwaited':
      return `waiting for a verdict on ${event.vm}: its watch time is over, and no health-signal answers. Start one, and this goes on`;
    case 'VmTrialBegan':
      return `trying ${event.check.path === null ? '' : `${event.check.path} on `}port ${event.check.port} of ${event.vm}${event.canary ? ' (canary)' : ''}`;
    case 'VmReconfigured':
      return `${event.vm} has its new health check and load balancer setting`;
    case 'VmReconfigureEnded':
      return `${event.vm} keeps its ${event.outcome === 'kept' ? 'new' : 'old'} health check and load balancer setting`;
    case 'VmIngressOrdered':
      return `${event.vm} is to get its new ingress rules`;
    case 'VmIngressEnded':
      return event.confirmed
        ? `the ingress rules of ${event.vm} are in force`
        : `the host of ${event.vm} has not confirmed its ingress rules`;
    case 'StoreEncrypted':
      return `${event.actor} encrypted the store's manifests and user data under key ${event.key}`;
    case 'VmReviewed':
      return event.misplaced === null
        ? `${event.vm} may stay where it is`
        : `${event.vm} has to move: ${event.misplaced}`;
    case 'VmSeated':
      return event.proven ? `${event.vm} is running` : `${event.vm} is kept as it is`;
    case 'VmPowerOffOrdered':
      if (event.why === 'heal') return `${event.vm} is to be started again, with its root disk`;
      return `powering off ${event.vm}${event.why === 'drain' || event.why === 'restart' ? ` (${event.why})` : ''}${byForce(event)}`;
    case 'VmCleared':
      return `removing ${event.vm} (${REASONS[event.why]})${byForce(event)}`;
    case 'VmDrained':
      return event.late ? `${event.vm} is out of time to finish its requests` : `${event.vm} has finished its requests`;
    case 'VmAccessed':
      return `${event.actor} opens ${event.way === 'ssh' ? 'a shell on' : 'the console of'} ${event.vm}`;
    case 'ImageDeleted':
      return `image ${imageName(event.image)} is deleted`;
    case 'VmAdopted':
      return `${event.vm} is newer than the backup, and is adopted`;
    case 'VmLost':
      return `the host of ${event.vm} is ${event.fate}${event.barred ? ', and barred from the pool of its disk' : ''}`;
    case 'VmStopped':
      return `${event.vm} has stopped`;
    case 'VmGone':
      return `${event.vm} is gone`;
    case 'VmStranded':
      return `the host of ${event.vm} does not answer, so that VM keeps its claim until it does`;
    case 'VmReleased':
      return `${event.vm} gave back its ${event.keepAddresses ? 'room' : 'claim'}`;
    case 'CloudConfigUpdated':
      return `cloud config: ${counted(event.config.azs.length, 'zone')}, ${counted(event.config.vmTypes.length, 'VM type')}, ${counted(event.config.networks.length, 'network')}`;
    case 'ImageRegistered':
      return `image ${imageName(event.image)}: ${event.image.format}, sha256 ${event.image.sha256}`;
    case 'HostsHeard':
      return `up: ${some(event.hosts.map(({ facts }) => facts.name))}`;
    case 'HostsFellSilent':
      return `silent: ${some(event.hosts.map(({ name }) => name))}`;
    case 'HostsWrittenOff':
      return `${event.fate}: ${some(event.hosts)}`;
    case 'FenceFailed':
      return `cannot fence ${event.host}: ${event.error}`;
    case 'OutageNoticed':
      return describeOutage(event.outage);
    case 'OutageEnded':
      return 'healing no longer holds back';
    case 'DisksFound':
      return `${counted(event.disks.length, 'disk')} that the backup did not have, now listed as orphaned`;
    case 'BackupRestored':
      return `the backup of ${isoTime(event.backupAt)} is restored, and the cluster is frozen`;
    case 'RestoreConfirmed':
      return `${event.actor} confirmed the restore`;
    case 'HostForgiven':
      return `${event.host} is no longer ranked last`;
    case 'ClaimsGranted':
      return `${counted(event.claims.length, 'claim')} granted to ${event.deployment}/${event.shape.group}`;
    case 'ClaimsAmended':
      return `${counted(event.vms.length, 'claim')} of ${event.deployment}/${event.shape.group} checked against new rules`;
    case 'ClaimsReleased':
      return `${counted(event.releases.length, 'claim')} released by ${event.deployment}`;
    case 'DisksReturned':
      return `${event.deployment} gave up ${some(event.disks.map(({ disk }) => disk))}`;
    case 'DiskDeletionOrdered':
      return `deleting ${event.disk}`;
    case 'DiskDeleted':
      return `${event.disk} is deleted`;
    case 'PoolMeasured':
    case 'BarOrdered':
    case 'HostBarred':
    case 'BarLiftOrdered':
    case 'BarLifted':
    case 'BarFailed':
      return poolWords(event);
    default:
      return snapshotWords(event);
  }
}

export const describeEvent = (event: Recorded<BilletEvent>): string =>
  event.about === null || event.type === 'InstanceFailed' ? wordsFor(event) : `${event.about}: ${wordsFor(event)}`;

const BOOKKEEPING = new Set<BilletEvent['type']>([
  'TaskAccepted',
  'TaskEnded',
  'GroupSeated',
  'InstanceAdded',
  'InstanceRetired',
  'InstanceOutgoing',
  'InstanceDismissed',
  'DiskDetached',
  'VmRequested',
  'VmCreated',
  'VmStartOrdered',
  'VmStarted',
  'VmForwarded',
  'VmGone',
  'VmReleased',
  'VmGrowthRequested',
  'MigrationRequested',
  'MigrationHandedOver',
  'MigrationBooked',
  'MigrationCleared',
  'MigrationReleased',
  'SnapshotsWanted',
]);

/**
 * Whether the event is shown in a task's log, which leaves out steps that tell an operator nothing new. `billet events`
 * has them all.
 */
export function belongsInLog(event: BilletEvent): boolean {
  if (event.type === 'VmJudged') return event.health === 'failed' || event.health === 'unknown';
  if (event.type === 'VmReconfigured') return !event.watch;
  if (event.type === 'VmReviewed') return event.misplaced !== null;
  if (event.type === 'VmCleared') return event.why !== 'withdrawn';
  if (event.type === 'ReplacementDeferred') return event.fallback !== null;
  if (event.type === 'DiskReturned') return !event.unused;
  return !BOOKKEEPING.has(event.type);
}
