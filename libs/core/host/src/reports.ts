import type { Notice, ObservedVm, Report, ReportChanges, Trial } from '@billet/contracts';
import type { DeploymentOnHost, LocalVm, Order } from './local-vm';
import { checkHash } from './next-job';
import { switchedOff, type VmState } from './vm';

/** The state of the check on trial. A result for another check, or from a VM that has since stopped, does not count. */
function trialOf(order: Order | null, state: VmState | null): Trial | undefined {
  const check = checkHash(order?.vm.trialCheck);
  if (check === undefined) return undefined;
  return state?.status === 'running' && state.trial?.check === check
    ? state.trial
    : { check, passed: false, detail: null };
}

function observationOf({ id, state, job, error, order, owner, watching }: LocalVm): ObservedVm {
  const { boots, guest, detail, forwards, status } = state ?? switchedOff(id, owner.deployment, order?.vm.boots ?? 0);
  const signal = state?.signal ?? (order?.vm.awaitsSignal ? 'awaited' : null);
  const observed: ObservedVm =
    job && job.action !== 'watch'
      ? { id, status: 'busy', boots, guest, detail, forwards, signal }
      : { id, status: error === null ? status : 'failed', boots, guest, detail: error ?? detail, forwards, signal };
  const trial = trialOf(order, state);
  if (state?.paused) observed.paused = true;
  if (state?.hardware) observed.hardware = state.hardware;
  if (state?.diskSize) observed.diskSize = state.diskSize;
  if (watching?.launch.ingress) observed.ingress = watching.launch.ingress.hash;
  return trial ? { ...observed, trial } : observed;
}

export function noteNews({ news }: DeploymentOnHost, vm: string): void {
  if (news !== 'all') news.add(vm);
}

/** The next report: only of the VMs that there is news of, unless a whole one is due. */
export function takeReport(
  owner: DeploymentOnHost,
  { host, run, sequence }: Pick<Report, 'host' | 'run' | 'sequence'>,
): Notice {
  const { deployment, stamp, vms, migrations, news } = owner;
  owner.news = owner.takesChanges && migrations.size === 0 ? new Set() : 'all';
  if (news === 'all' || owner.news === 'all') {
    const shown = [...vms.values()].filter(({ id, order }) => !migrations.hides(id, order !== null));
    const body: Report = { host, deployment, stamp, run, sequence, vms: shown.map(observationOf), takesChanges: true };
    if (migrations.size > 0) body.migrations = migrations.observations();
    return { kind: 'report', body };
  }
  const body: ReportChanges = { host, deployment, stamp, run, sequence, vms: [], gone: [] };
  for (const id of news) {
    const vm = vms.get(id);
    if (vm) body.vms.push(observationOf(vm));
    else body.gone.push(id);
  }
  return { kind: 'reportChanges', body };
}
