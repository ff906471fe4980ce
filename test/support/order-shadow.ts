import { canonical, type Notice, type Orders } from '@billet/contracts';
import { type Deployment, ordersFor } from '@billet/deployment';

const setIn = ({ vms, launches }: Pick<Orders, 'vms' | 'launches'>) =>
  new Map(vms.map((vm) => [vm.id, canonical({ ...vm, launch: launches[vm.launch] })]));

/** Adds up the changes that conductors send, and throws if they do not come to the whole set of that version. */
export class OrderShadow {
  private readonly sets = new Map<string, Map<string, string>>();

  take({ kind, body }: Notice, stateOf: (deployment: string) => Deployment) {
    if (kind !== 'orders' && kind !== 'orderChanges') return;
    const { host, deployment, stamp } = body;
    const keyOf = (version: number) => `${host} ${deployment} ${version}`;
    if (kind === 'orders') return void this.sets.set(keyOf(stamp.version), setIn(body));
    // Its sender was cut off from the bus when it sent the earlier set.
    if (!this.sets.has(keyOf(body.since))) return;
    const set = new Map([...this.sets.get(keyOf(body.since))!, ...setIn(body)]);
    for (const id of body.gone) set.delete(id);
    this.sets.set(keyOf(stamp.version), set);
    const state = stateOf(deployment);
    if (state.version !== stamp.version) return;
    const [summed, whole] = [set, setIn(ordersFor(state, host))];
    const wrong = [...summed.keys(), ...whole.keys()].find((id) => summed.get(id) !== whole.get(id));
    if (wrong) throw new Error(`changes leave ${host} with ${summed.get(wrong)}, and not ${whole.get(wrong)}`);
  }
}
