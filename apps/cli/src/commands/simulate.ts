import { Refused, SIMULATED_VM_ACTIONS, type SimulatedFault } from '@billet/contracts';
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

export async function simulate(session: Session, action: Action, target: string): Promise<void> {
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
