import { planOf } from '@billet/client';
import { type FleetPlan, isShortage, isStale, type Plan, type Query, Refused, type TaskView } from '@billet/contracts';
import { remedyLines } from '@billet/narration';
import { type Order, runTask } from './following';
import type { PlanFlags } from './options';
import type { Output } from './output';
import { showFleetPlan, showPlan } from './plan-text';
import type { Session } from './session';

/* Every command that can stop a VM or let go of a disk goes through here: plan, ask, and send what was confirmed. */

/** What is needed of a plan to decide whether to go ahead. */
export interface Preview {
  /** What --dry-run --json prints. */
  readonly plan: { readonly confirmation?: string };
  readonly fits: boolean;
  /** Why the command does not fit, unless `show` says so. */
  readonly error: string | null;
  /** Whether the command would be refused at once, so that there is nothing to ask about. */
  readonly isRefused?: boolean;
  /** Whether something would stop or be orphaned, or the plan could not tell. */
  readonly needsConsent: boolean;
  readonly show: (out: Output) => void;
  /** The words for what would make the command fit. */
  readonly remedies?: readonly string[];
}

export interface Sendable {
  readonly preview: () => Promise<Preview>;
  readonly send: (confirmation: string | undefined) => Promise<TaskView>;
}

interface Planned extends Sendable {
  readonly question: string;
  /** Whether to ask in a script too, whatever the plan shows. */
  readonly alwaysAsks?: boolean;
  /** Whether to show the plan in a script too, without asking. */
  readonly alwaysShows?: boolean;
}

export const previewOf = (plan: Plan): Preview => ({
  plan,
  fits: plan.fits,
  error: plan.error,
  isRefused: plan.outcome === 'refused',
  needsConsent:
    plan.outcome === 'waits' ||
    plan.steps.some(({ action }) => action !== 'create' && action !== 'start') ||
    plan.orphaned_disks.length > 0 ||
    plan.empty_disks.some(({ orphan }) => orphan !== null),
  show: (out) => showPlan(out, plan),
  remedies: remedyLines(plan),
});

const previewOfFleet = (type: FleetOrder['type'], plan: FleetPlan): Preview => ({
  plan,
  fits: plan.fits,
  error: null,
  // An instance that waits for room or for its floor is evicted as soon as it can be.
  needsConsent: plan.moves.length + plan.stops.length > 0 || plan.stragglers.some(({ state }) => state !== 'stuck'),
  show: (out) => showFleetPlan(out, type, plan),
});

type Report = Pick<Preview, 'fits' | 'error' | 'show'> & { readonly plan: object };

/** Prints the result of `plan` or --dry-run, and sets the exit status. */
export function report({ out }: Session, { plan, fits, error, show }: Report): void {
  out.result(plan, () => show(out));
  if (error !== null) out.complain(error);
  if (!fits) process.exitCode = 1;
}

export function reportDryRun(session: Session, preview: Report): void {
  report(session, preview);
  if (!session.out.json) session.out.say('Nothing was done.');
}

/**
 * Prints remedies after a task that lacked room. The task knows only of one VM, so a plan is made for the whole
 * request.
 */
async function suggestRemedies({ out }: Session, { failure }: TaskView, preview: Sendable['preview']): Promise<void> {
  if (!isShortage(failure)) return;
  // The task's outcome has been printed, and stands even if no plan can be made.
  for (const line of (await preview().catch(() => null))?.remedies ?? []) out.complain(line);
}

/** Sends the command. If the service refuses it for doing more than was shown, shows what it would do now. */
export async function sendConfirmed(session: Session, { preview, send }: Sendable, shown: Preview): Promise<void> {
  const { out, globals } = session;
  if (!out.json) out.say();
  const task = await send(globals.nonInteractive ? undefined : shown.plan.confirmation);
  if (!isStale(task.failure))
    return suggestRemedies(session, task, shown.fits ? preview : () => Promise.resolve(shown));
  out.say();
  (await preview()).show(out);
  out.say('\nThat is what it would do now. Run the command again to go ahead with it.', 'yellow');
}

async function runPlanned(session: Session, planned: Planned, { dryRun }: PlanFlags): Promise<void> {
  const { out, globals, onTerminal } = session;
  const { preview, question, alwaysAsks = false, alwaysShows = false, send } = planned;
  if (dryRun) return reportDryRun(session, await preview());
  // A plan costs as much as the real decisions, so none is made that nobody would read.
  const isRead = globals.nonInteractive ? onTerminal && !out.json : onTerminal || alwaysAsks;
  if (!isRead && alwaysShows && !out.json) (await preview()).show(out);
  if (!isRead) return suggestRemedies(session, await send(undefined), preview);
  const shown = await preview();
  shown.show(out);
  if (!globals.nonInteractive && (alwaysAsks || shown.needsConsent)) {
    if (shown.isRefused) throw new Refused(shown.error ?? '');
    if (shown.error !== null) out.complain(shown.error);
    await session.confirm(question);
  }
  await sendConfirmed(session, planned, shown);
}

type FleetOrder = Extract<Order, { type: 'drain' | 'forget-host' | 'delete-disk' }>;
type ChangeOrder = Extract<Order, { type: Query<'changePlan'>['command']['type'] }>;
type Asking = Partial<Pick<Planned, 'question' | 'alwaysAsks' | 'alwaysShows'>>;

const QUESTION = 'Go ahead?';

/** Plans, confirms and runs a command on a deployment. */
export function runChange(session: Session, order: ChangeOrder, flags: PlanFlags, asking: Asking = {}): Promise<void> {
  const planned: Planned = {
    question: QUESTION,
    ...asking,
    preview: async () => previewOf(await planOf((await session.client()).bus, order)),
    send: (confirmation) => runTask(session, { ...order, confirmation }),
  };
  return runPlanned(session, planned, flags);
}

/** Plans, confirms and runs a command on hosts or disks. `run` sends it, and follows its task. */
export function runOnFleet(
  session: Session,
  order: FleetOrder,
  flags: PlanFlags,
  { run = runTask, ...asking }: Asking & { run?: (session: Session, order: Order) => Promise<TaskView> },
): Promise<void> {
  const planned: Planned = {
    question: QUESTION,
    ...asking,
    preview: async () => previewOfFleet(order.type, await planOf((await session.client()).bus, order)),
    send: (confirmation) => run(session, { ...order, confirmation }),
  };
  return runPlanned(session, planned, flags);
}
