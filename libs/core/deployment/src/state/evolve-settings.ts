import { bug, type EventOf, type Launch, type Why } from '@billet/contracts';
import { withSettings } from './settings';
import { type Deployment, type Instance, vmsOf } from './state';
import { specFrom, type Vm } from './vm';

type SettingsEvent = EventOf<'VmTrialBegan' | 'VmReconfigured' | 'VmReconfigureEnded'>;

/**
 * Gives the instance's VMs the parts of their group's launch spec that need no new VM. With `keepsSettings`, each keeps
 * its check and balancer setting.
 */
export function followLaunch(instance: Instance, keepsSettings = false): void {
  const { launch } = instance.group.spec;
  const followed = (own: Launch): Launch => {
    if (own.hash !== launch.hash) return own;
    return keepsSettings ? withSettings(launch, own) : launch;
  };
  for (const vm of vmsOf(instance)) vm.launch = followed(vm.launch);
  if (instance.proven?.launch.hash === launch.hash)
    instance.proven = { ...instance.proven, launch: followed(instance.proven.launch) };
}

function markInFlight({ instance }: Vm, { why, canary }: { why: Why; canary: boolean }): void {
  instance.inFlight ??= { why, canary, oldFirst: false, inPause: false };
}

function reconfigure({ specRevision }: Deployment, vm: Vm, { source, watch }: EventOf<'VmReconfigured'>): void {
  const { launch } = specFrom(vm.instance, source) ?? bug('unknown launch spec');
  if (watch) {
    markInFlight(vm, watch);
    vm.reconfiguration = { phase: 'watch', specRevision, before: vm.launch, until: watch.until };
  }
  vm.launch = watch ? withSettings(vm.launch, launch) : launch;
}

function end(vm: Vm, { outcome }: EventOf<'VmReconfigureEnded'>): void {
  const { instance, reconfiguration, signalMs } = vm;
  if (outcome === 'kept') {
    vm.launch = instance.group.spec.launch;
    instance.proven &&= { launch: vm.launch, signalMs };
    if (instance.inFlight?.canary) instance.group.canariesPassed++;
  } else if (reconfiguration?.phase === 'watch') vm.launch = withSettings(vm.launch, reconfiguration.before);
  vm.reconfiguration = instance.inFlight = null;
}

export function evolveSettings(state: Deployment, vm: Vm, event: SettingsEvent): void {
  vm.orderedAt = state.version;
  if (event.type === 'VmTrialBegan') {
    markInFlight(vm, event);
    vm.reconfiguration = {
      phase: 'trial',
      specRevision: state.specRevision,
      check: event.check,
      deadline: event.deadline,
    };
    return;
  }
  if (event.type === 'VmReconfigured') reconfigure(state, vm, event);
  else end(vm, event);
  if (event.passBy !== undefined)
    vm.health = { status: 'starting', reason: vm.health.reason, deadline: event.passBy, waitsFor: 'check' };
}
