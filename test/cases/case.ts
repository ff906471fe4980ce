import type { InstanceView } from '@billet/contracts';
import type { JournalEntry } from '@billet/host';
import { DONE, type Operator, type Outcome } from '../support/operator';

/** A rule's worked example. Each runs on the pure cores and through the CLI, and ends with the ten promises. */
export interface Case {
  readonly name: string;
  readonly fleet?: object;
  readonly config?: object;
  readonly run: (operator: Operator) => Promise<void>;
}

export const done = async (outcome: Promise<Outcome>) => expect(await outcome).toEqual(DONE);

export async function refused(outcome: Promise<Outcome>, ...words: (string | RegExp)[]) {
  const { ok, error } = await outcome;
  expect(ok).toBe(false);
  for (const word of words) expect(error).toMatch(word);
}

/** As "index:zone", in index order. */
export const seats = (instances: InstanceView[]) => instances.map(({ index, az }) => `${index}:${az}`).join(' ');

export const orphans = async (operator: Operator) =>
  (await operator.disks()).filter((disk) => disk.orphaned_at !== null);

export const images = async (operator: Operator) =>
  (await operator.instances()).map(({ state, image }) => `${state} ${image}`);

/** Makes the VM at this position in the list unhealthy, and waits until another runs in its place. */
export async function healed(operator: Operator, position: number) {
  const { name, vm } = (await operator.instances())[position]!;
  await operator.simulate('unhealthy', name);
  await operator.waitUntil(async () =>
    (await operator.instances()).some((one) => one.name === name && one.vm !== vm && one.state === 'running'),
  );
}

/** What the hypervisors do during a step. */
export async function during(operator: Operator, step: () => Promise<unknown>) {
  const before = operator.journal().length;
  await step();
  return operator.journal().slice(before);
}

export const actions = (entries: JournalEntry[]) => entries.map(({ action }) => action).join(' ');

/** The fewest healthy VMs and the most running ones, from a start with this many of each. */
export function extremes(entries: JournalEntry[], start: number) {
  let [healthy, running, fewestHealthy, mostRunning] = [start, start, start, start];
  const unready = new Set<string>();
  for (const { action, vm } of entries) {
    if (action === 'start') unready.add(vm);
    if (action === 'ready') unready.delete(vm);
    running += action === 'start' ? 1 : action === 'stop' ? -1 : 0;
    healthy += action === 'ready' ? 1 : action === 'stop' && !unready.has(vm) ? -1 : 0;
    [fewestHealthy, mostRunning] = [Math.min(fewestHealthy, healthy), Math.max(mostRunning, running)];
  }
  return { fewestHealthy, mostRunning };
}
