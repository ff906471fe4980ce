import type { ReconcileContext } from '../reconcile/context';
import { isUnknown, type Vm } from '../state/vm';

/*
 * The steps by which a host brings a VM up: created, then started. Each has a stored deadline, so that a hung host
 * cannot block a task.
 */

const STEP_MS = 3 * 60_000;
/** Extra time for each VM on the host, which works on only a few at once. */
const PER_VM_MS = 5000;
/** Extra time for transfers over a slow link: 1 MiB a second for an image, and 5 for a disk. */
const PER_IMAGE_MIB_MS = 1000;
const PER_COPIED_MIB_MS = 200;

const stepDeadline = ({ now, state }: ReconcileContext, host: string): number =>
  now + STEP_MS + PER_VM_MS * (state.hosts.get(host)?.size ?? 0);

const copyMs = ({ disk, boots }: Vm): number => (boots === 0 ? PER_COPIED_MIB_MS * (disk?.copyOf?.size ?? 0) : 0);

export const createDeadline = (context: ReconcileContext, { launch, disk }: Vm, host: string): number =>
  stepDeadline(context, host) +
  PER_IMAGE_MIB_MS * Math.ceil(launch.image.bytes / 2 ** 20) +
  (disk?.snapshot === undefined ? 0 : PER_COPIED_MIB_MS * disk.size);

export function orderStart(context: ReconcileContext, vm: Vm): void {
  const { id, life, host } = vm;
  // If the host is still fetching the image, the start keeps the longer deadline of the create.
  const creating = life.phase === 'creating' ? (life.deadline ?? 0) : 0;
  const deadline = Math.max(creating, stepDeadline(context, host ?? '')) + copyMs(vm);
  context.recordOnVm(vm, { type: 'VmStartOrdered', vm: id, deadline });
}

/** Fails a VM that its host has not created or started in time. Returns whether it recorded an event. */
export function keepStepDeadline(context: ReconcileContext, vm: Vm): boolean {
  const { id, life, host, instance } = vm;
  if (life.phase !== 'creating' && life.phase !== 'starting') return false;
  if (host === null || isUnknown(vm) || !context.overdue(instance, life.deadline)) return false;
  const error = `it was not ${life.phase === 'creating' ? 'created' : 'started'} in time`;
  context.recordOnVm(
    vm,
    vm === instance.vm
      ? { type: 'VmCrashed', vm: id, detail: error }
      : { type: 'VmCreateFailed', vm: id, host, error, timedOut: true },
  );
  return true;
}
