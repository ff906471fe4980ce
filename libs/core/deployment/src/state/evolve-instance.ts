import type { DeploymentEvent, EventOf, Recorded, Why } from '@billet/contracts';
import { followLaunch } from './evolve-settings';
import { evolveSnapshots } from './evolve-snapshots';
import {
  removedByDeploy,
  intentAfter,
  isRemovedByDeploy,
  isRetiring,
  isStopped,
  postponed,
  retired,
  RUN,
} from './instance-intent';
import { NO_SNAPSHOTS } from './snapshots';
import { type Deployment, groupOf, type Instance, instanceOf, labelOf } from './state';
import { NO_TRIES } from './migration';
import { serves } from './vm';

type InstanceEvent = Exclude<Extract<DeploymentEvent, { instance: string }>, { vm: string }>;

/** Lets the instance's VM try again to migrate, or to have its disk grown. */
function clearTries({ vm }: Instance): void {
  if (!vm) return;
  vm.migrationTries = NO_TRIES;
  if (vm.growth?.phase === 'refused') vm.growth = null;
}

/** Clears the instance's failures and backoff, since a new command is a fresh start. */
export function clearFailures(instance: Instance): void {
  // A try that is under way goes on avoiding the hosts that have failed it.
  if (instance.failure || !(instance.next ?? instance.standby)) instance.attempts = [];
  instance.failure = instance.evictionBlock = null;
  instance.retryAt = null;
  instance.failureTimes = [];
  instance.evictionTries = 0;
  if (!instance.next) instance.fallback = null;
  clearTries(instance);
}

/** Enough failures for the wait between retries to reach its longest. */
const KEPT_FAILURES = 10;

export function noteFailure(instance: Instance, at: number): void {
  instance.failureTimes = [...instance.failureTimes, at].slice(-KEPT_FAILURES);
  instance.retried = false;
}

export function giveBack(state: Deployment, instance: Instance, disk: string, unused: boolean): void {
  instance.returning = [...instance.returning, { disk, unused, since: state.version }];
}

const KEPT_FORMER_DISKS = 5;

/** Makes the instance's disk an orphan. */
export function giveUpDisk(state: Deployment, instance: Instance, disk: string): void {
  const others = (state.formerDisks.get(labelOf(instance)) ?? []).filter((one) => one !== disk);
  state.formerDisks.set(labelOf(instance), [...others, disk].slice(-KEPT_FORMER_DISKS));
  giveBack(state, instance, disk, false);
}

/** Remembers a disk that a deploy takes away, so that a rollback can give it back. */
export function noteOrphan(state: Deployment, instance: Instance, specRevision: number): void {
  const { id, disk, group, index, staticIps, attach } = instance;
  if (!disk || (isRetiring(instance) ? !isRemovedByDeploy(instance) : attach)) return;
  const { az, ...ref } = disk;
  state.orphans.set(disk.id, { disk: ref, az, instance: id, group: group.name, index, staticIps, specRevision });
}

function retire(instance: Instance, why: Why | null): void {
  instance.intent = retired(instance.intent, why);
  instance.group.inUpdate?.delete(instance);
  instance.group.tolerated.delete(instance);
}

function unlink(instance: Instance): void {
  if (instance.movesTo) instance.movesTo.movesFrom = null;
  if (instance.movesFrom) instance.movesFrom.movesTo = null;
  instance.movesTo = instance.movesFrom = null;
}

function add(state: Deployment, event: Recorded<EventOf<'InstanceAdded'>>): void {
  const former = event.relieves && instanceOf(state, event.relieves.instance);
  const instance: Instance = {
    id: event.instance,
    since: former?.since ?? state.version,
    specRevision: state.specRevision,
    group: groupOf(state, event.group),
    index: event.index,
    az: event.az,
    formerAz: null,
    staticIps: event.staticIps,
    whyReassigned: 'new',
    vm: null,
    next: null,
    standby: null,
    leaving: [],
    migrations: [],
    proven: null,
    lastVm: null,
    disk: null,
    attach: event.reclaims
      ? { kind: 'orphan', disk: event.reclaims, copy: false, byHand: false, task: event.task }
      : null,
    snapshots: NO_SNAPSHOTS,
    returning: [],
    lostDiskSize: 0,
    origins: [],
    lostOn: null,
    // A stopped instance stays stopped when it moves to another zone.
    intent: former && isStopped(former) ? { kind: 'detach', task: null } : RUN,
    evicted: null,
    evictionBlock: null,
    evictionTries: 0,
    displacedFrom: null,
    movesTo: null,
    movesFrom: null,
    inFlight: null,
    fallback: null,
    attempts: [],
    failure: null,
    retryAt: null,
    failureTimes: [],
    retried: false,
  };
  if (former) {
    unlink(former);
    retire(former, event.relieves?.why ?? null);
    former.movesTo = instance;
    instance.movesFrom = former;
  }
  if (event.reclaims) state.orphans.delete(event.reclaims.id);
  state.instances.set(instance.id, instance);
  instance.group.instances.add(instance);
}

function moveToGroup(state: Deployment, instance: Instance, event: EventOf<'InstanceMigrated'>): void {
  const group = groupOf(state, event.group);
  const origin = { group: instance.group.name, index: instance.index, specRevision: state.specRevision };
  instance.origins = [...instance.origins, origin];
  group.released ??= instance.group.released;
  instance.group.instances.delete(instance);
  group.instances.add(instance);
  Object.assign(instance, { group, index: event.index });
  followLaunch(instance, event.keepsSettings);
}

export function evolveInstance(state: Deployment, event: Recorded<InstanceEvent>): void {
  if (event.type === 'InstanceAdded') return add(state, event);
  const instance = instanceOf(state, event.instance);
  switch (event.type) {
    case 'InstanceReseated':
      Object.assign(instance, { az: event.az, staticIps: event.staticIps, whyReassigned: event.why });
      break;
    case 'InstanceMigrated':
      moveToGroup(state, instance, event);
      break;
    case 'InstanceRetired':
    case 'InstanceReinstated':
      unlink(instance);
      clearFailures(instance);
      retire(instance, event.type === 'InstanceRetired' ? event.why : null);
      break;
    case 'InstanceOutgoing':
      instance.intent = postponed(instance.intent);
      break;
    case 'InstanceDismissed':
      clearFailures(instance);
      instance.intent = removedByDeploy(instance.intent);
      break;
    case 'DiskAttachRequested':
      clearFailures(instance);
      instance.attach = {
        kind: 'orphan',
        disk: event.disk,
        copy: event.copy,
        byHand: state.tasks.get(event.task ?? '')?.command === 'attach-disk',
        task: event.task,
      };
      state.orphans.delete(event.disk.id);
      break;
    case 'DiskRestoreRequested':
      clearFailures(instance);
      instance.attach = { kind: 'snapshot', snapshot: event.snapshot, size: event.size, task: event.task };
      break;
    case 'SnapshotRequested':
    case 'SnapshotEnded':
    case 'DiskKept':
      evolveSnapshots(state, instance, event);
      break;
    case 'ReplacementDeferred':
      instance.inFlight = null;
      instance.fallback = event.fallback;
      break;
    case 'InstanceFailed':
      Object.assign(instance, { failure: event.failure, retryAt: event.retryAt });
      // An operator's attach-disk is cancelled with its task, so that it never happens later by surprise.
      Object.assign(instance, { inFlight: null, fallback: null, attach: event.keepsAttach ? instance.attach : null });
      instance.intent = intentAfter(instance.intent, serves(instance.vm) ? 'stop-failed' : 'failed');
      if (event.tolerated) instance.group.tolerated.add(instance);
      noteFailure(instance, event.at);
      break;
    case 'RestartCalledOff':
      instance.intent = intentAfter(instance.intent, 'failed');
      break;
    case 'InstanceRetried':
      Object.assign(instance, { failure: null, retryAt: null, attempts: [], retried: true });
      break;
    case 'EvictionRequested': {
      const { vm } = instance;
      clearFailures(instance);
      instance.evicted = vm?.host
        ? { vm: vm.id, host: vm.host, moveDisk: event.moveDisk, migrate: event.migrate }
        : null;
      break;
    }
    case 'EvictionBlocked':
      Object.assign(instance, {
        inFlight: null,
        fallback: null,
        attempts: [],
        evictionBlock: { failure: event.failure, retryAt: event.retryAt },
      });
      instance.evictionTries++;
      break;
    case 'EvictionRetried':
      instance.evictionBlock = null;
      clearTries(instance);
      break;
    case 'DiskDetached':
      noteOrphan(state, instance, state.specRevision);
      instance.disk = null;
      giveUpDisk(state, instance, event.disk);
      break;
    case 'DiskReturned':
      instance.returning = instance.returning.filter(({ disk }) => disk !== event.disk);
      break;
    case 'InstanceRemoved':
      unlink(instance);
      instance.group.instances.delete(instance);
      state.instances.delete(instance.id);
      break;
  }
}
