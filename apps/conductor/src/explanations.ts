import type { Bus } from '@billet/bus';
import { type Explanation, type Failure, LIMITS, NotFound, type Query } from '@billet/contracts';
import { type Deployment, shownVmOf, findInstance, inListOrder, isStopped, labelOf } from '@billet/deployment';
import { describeChoice, describeFailure } from '@billet/narration';
import type { DeploymentOwner } from './deployments';

type Subject = Pick<Explanation, 'instance' | 'vm' | 'host' | 'failure'> & { readonly otherwise: string };

/** The last refusal that named the group, from a task that ended before the group or its instance came to be. */
const lastRefusal = (
  { tasks }: Deployment,
  group: string,
): Extract<Failure, { code: 'unplaced' | 'hosts-failed' }> | undefined =>
  [...tasks.values()]
    .map(({ failure }) => failure)
    .filter((failure) => failure?.code === 'unplaced' || failure?.code === 'hosts-failed')
    .findLast(({ instance }) => instance.startsWith(`${group}/`));

function subjectsOf(state: Deployment, { group: name, instance: wanted }: Query<'explain'>): Subject[] {
  const group = state.groups.get(name);
  const named = group && wanted !== null ? findInstance(group, wanted) : undefined;
  const instances =
    wanted === null ? [...(group?.instances ?? [])].sort(inListOrder).slice(0, LIMITS.batch) : named ? [named] : [];
  const subjects = instances.map((instance): Subject => {
    const vm = shownVmOf(instance);
    const otherwise = isStopped(instance) ? 'is stopped, and has no VM' : 'has no VM yet';
    return {
      instance: labelOf(instance),
      vm: vm?.host ? vm.id : null,
      host: vm?.host ?? null,
      failure: instance.failure,
      otherwise,
    };
  });
  const refusal = lastRefusal(state, name);
  const stillStands =
    refusal && [...state.tasks.values()].at(-1)?.failure === refusal && !subjects.some(({ failure }) => failure);
  if (refusal && (subjects.length === 0 || (stillStands && wanted === null))) {
    subjects.push({ instance: refusal.instance, vm: null, host: null, failure: refusal, otherwise: '' });
  }
  if (subjects.length > 0) return subjects;
  throw new NotFound(
    `${state.name} has no instance ${name}${wanted === null ? '' : `/${wanted}`}. "billet instances" lists them.`,
  );
}

/** Why each instance is where it is, or why it is nowhere. */
export async function explain(
  bus: Bus,
  owner: DeploymentOwner,
  query: Query<'explain'>,
  signal: AbortSignal,
): Promise<Explanation[]> {
  const subjects = await owner.read((state) => subjectsOf(state, query));
  const found = await bus.ask('choices', { vms: subjects.flatMap(({ vm }) => vm ?? []) }, 120_000, signal);
  const choices = new Map(found.map(({ vm, choice }) => [vm, choice]));
  return subjects.map(({ otherwise, ...subject }) => {
    const choice = choices.get(subject.vm ?? '') ?? null;
    const parts = [
      choice && describeChoice(subject.instance, choice),
      subject.failure && describeFailure(subject.failure),
    ];
    return {
      ...subject,
      choice,
      text: parts.filter((part) => part !== null).join('\n') || `${subject.instance} ${otherwise}.`,
    };
  });
}
