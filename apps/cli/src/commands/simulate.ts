import { Refused, SIMULATED_VM_ACTIONS, type SimulatedFault, type SimulatedLoad } from '@billet/contracts';
import { UsageError } from '../options';
import { checkedName, type Session } from '../session';
import { findInstanceView, oneInstance } from '../target';

type Action = SimulatedFault['action'];

const OUTCOMES: Record<Action, string> = {
  crash: 'has crashed',
  reboot: 'is rebooting',
  unhealthy: 'is unhealthy',
  healthy: 'is healthy',
  'host-off': 'has lost power, and its VMs with it. Billet notices when its host_timeout is up',
  'host-cut': 'is cut off, and its VMs run on. Billet notices when its host_timeout is up',
  'host-on': 'is on, and connected',
  'disk-full': 'has a full disk, which pauses its VMs',
  'disk-free': 'has room on its disk again',
};

type Shares = Pick<SimulatedLoad, 'cpu' | 'ram'>;

async function simulateLoad(session: Session, group: string, { cpu, ram }: Shares): Promise<void> {
  const load = await session.ask('simulateLoad', {
    group: checkedName(group, 'group'),
    deployment: await session.deployment(),
    cpu,
    ram,
  });
  const shares = [cpu !== undefined && `${cpu}% of their CPU`, ram !== undefined && `${ram}% of their memory`];
  session.out.result(load, () =>
    session.out.say(`The VMs of ${group} now use ${shares.filter(Boolean).join(' and ')}.`),
  );
}

export async function simulate(
  session: Session,
  action: Action | 'load',
  target: string,
  shares: Shares,
): Promise<void> {
  if ((action === 'load') !== ((shares.cpu ?? shares.ram) !== undefined))
    throw new UsageError(
      action === 'load' ? 'Give --cpu, --ram or both, as in --cpu 80%.' : '--cpu and --ram go with "simulate load".',
    );
  if (action === 'load') return simulateLoad(session, target, shares);
  const onVm = SIMULATED_VM_ACTIONS.some((one) => one === action);
  if (onVm) oneInstance(target);
  else checkedName(target, 'host');
  // This is checked before the target is looked up, since on a real cluster no target would do.
  if (!(await session.ask('hosts', {})).some(({ accelerator }) => accelerator === 'simulated'))
    throw new Refused(
      'This cluster has no simulated host, and faults are never simulated on real ones. "billet up --simulate FLEET.yml" starts a simulated fleet.',
    );
  const { host, vm } = onVm ? await findInstanceView(session, target) : { host: target, vm: null };
  const fault = await session.ask('simulate', { action, host, vm });
  const subject = vm === null ? host : `The VM of ${target} (${vm}, on ${host})`;
  session.out.result(fault, () => session.out.say(`${subject} ${OUTCOMES[action]}.`));
}
