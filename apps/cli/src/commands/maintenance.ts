import { setTimeout } from 'node:timers/promises';
import { PLAN_MS } from '@billet/client';
import {
  type Consolidation,
  counted,
  type DiskPolicy,
  firstFew,
  groupBy,
  type Rebalancing,
  type Straggler,
  type TaskView,
  thousands,
} from '@billet/contracts';
import { describeStraggler } from '@billet/narration';
import { type Order, runTask, submit, watch } from '../following';
import { type ForceFlag, type PlanFlags, UsageError } from '../options';
import type { Output } from '../output';
import { showMoves } from '../plan-text';
import { type Preview, report, runOnFleet, type Sendable, sendConfirmed } from '../planning';
import { checkedName, type Session } from '../session';
import { parseDuration } from '../time';

interface HostFlags {
  readonly zone?: string[];
}

interface DrainFlags extends PlanFlags {
  readonly timeout?: string;
}

const SHOWN_LIVE = 8;

function hostsOf(names: readonly string[], { zone: zones = [] }: HostFlags): { hosts: string[]; zones?: string[] } {
  if (names.length + zones.length === 0) throw new UsageError('Name a host, or a zone with --zone.');
  return { hosts: names.map((name) => checkedName(name, 'host')), ...(zones.length > 0 && { zones }) };
}

export async function cordon(session: Session, names: string[], flags: HostFlags): Promise<void> {
  await runTask(session, { type: 'cordon', ...hostsOf(names, flags) });
}

export async function uncordon(session: Session, names: string[], flags: HostFlags): Promise<void> {
  await runTask(session, { type: 'uncordon', ...hostsOf(names, flags) });
}

function liveText(stragglers: readonly Straggler[]): string {
  const open = stragglers
    .filter(({ state }) => state !== 'resting')
    .sort((a, b) => Number(!a.failure) - Number(!b.failure));
  const lines = open.slice(0, SHOWN_LIVE).map((one) => describeStraggler(one).split('\n', 1).join(''));
  if (open.length > SHOWN_LIVE) lines.push(`and ${thousands(open.length - SHOWN_LIVE)} more`);
  return lines.map((line) => `\n  ${line}`).join('');
}

/** Runs a drain. The log says each thing once, so on a terminal the instances that are left stay in view below it. */
async function runDrain(session: Session, order: Order): Promise<TaskView> {
  const over = new AbortController();
  const keepInView = async (id: string): Promise<void> => {
    while (session.out.live && (await setTimeout(500, true, over).catch(() => false))) {
      const text = liveText(await session.ask('stragglers', { id }, 2000).catch(() => []));
      session.aside = () => text;
    }
  };
  const task = await submit(session, order);
  void keepInView(task.id);
  return watch(session, task).finally(() => over.abort());
}

export async function drain(
  session: Session,
  names: string[],
  flags: HostFlags & DrainFlags & ForceFlag & { moveDisks?: boolean; inPlace?: boolean; live?: boolean },
): Promise<void> {
  const disks: DiskPolicy = flags.moveDisks ? 'move' : flags.inPlace ? 'in-place' : 'block';
  const timeoutMs = flags.timeout === undefined ? null : parseDuration(flags.timeout);
  const order = {
    type: 'drain',
    ...hostsOf(names, flags),
    disks,
    force: flags.force,
    live: flags.live,
    timeoutMs,
  } as const;
  await runOnFleet(session, order, flags, { run: runDrain });
}

const PINS = {
  disk: 'a persistent disk',
  affinity: 'a strict affinity group',
  budget: 'a budget that allows no eviction',
  busy: 'a replacement in progress',
};

function showConsolidation(out: Output, { hosts, frees, moves, pinned }: Consolidation): void {
  if (hosts.length > 0) showMoves(out, moves);
  for (const [why, some] of groupBy(pinned, (one) => one.why))
    out.say(`Held by ${PINS[why]}: ${firstFew(some.map(({ host, by }) => `${host} (${by})`))}.`);
  if (hosts.length === 0) return out.say('No host can be emptied.', 'bold');
  out.say(`\nTo be left cordoned: ${hosts.join(', ')}.`);
  const room = `${thousands(frees.cpu)} cores and ${thousands(frees.ram)} MiB of RAM`;
  out.say(`${counted(moves.length, 'move')} would free ${counted(hosts.length, 'host')}, with ${room}.`, 'bold');
}

/** A command whose plan the scheduler makes first, and which then carries that plan's moves. */
interface PlannedMoves<Plan> {
  readonly plan: () => Promise<Plan>;
  readonly show: (out: Output, plan: Plan) => void;
  readonly question: string;
  readonly order: (plan: Plan, terms: Omit<Extract<Order, { type: 'rebalance' }>, 'type'>) => Order;
  readonly isEmpty: (plan: Plan) => boolean;
}

async function runMoves<Plan extends Consolidation | Rebalancing>(
  session: Session,
  command: PlannedMoves<Plan>,
  { dryRun, timeout }: DrainFlags,
): Promise<void> {
  const { out, globals } = session;
  const timeoutMs = timeout === undefined ? null : parseDuration(timeout);
  const preview = async (): Promise<Preview & { plan: Plan }> => {
    const plan = await command.plan();
    return { plan, fits: true, error: null, needsConsent: true, show: () => command.show(out, plan) };
  };
  const shown = await preview();
  if (dryRun || command.isEmpty(shown.plan)) return report(session, shown);
  if (!out.json || !globals.nonInteractive) shown.show(out);
  await session.confirm(command.question);
  const moves = shown.plan.moves.map(({ vm, to }) => ({ vm, to }));
  const send: Sendable['send'] = (confirmation) =>
    runDrain(session, command.order(shown.plan, { moves, timeoutMs, confirmation }));
  await sendConfirmed(session, { preview, send }, shown);
}

export function consolidate(session: Session, flags: DrainFlags & { spare: number }): Promise<void> {
  const command: PlannedMoves<Consolidation> = {
    plan: () => session.ask('consolidation', { spare: flags.spare }, PLAN_MS),
    show: showConsolidation,
    question: 'Consolidate?',
    order: ({ hosts }, terms) => ({ type: 'consolidate', hosts, ...terms }),
    isEmpty: ({ hosts }) => hosts.length === 0,
  };
  return runMoves(session, command, flags);
}

function showRebalancing(out: Output, { moves, hosts }: Rebalancing): void {
  if (moves.length === 0) return out.say('No move would make the hosts more even.', 'bold');
  showMoves(out, moves);
  out.say();
  out.table(
    hosts,
    [
      ['Host', ({ name }) => name],
      ['Memory in use', ({ before }) => `${before}%`],
      ['Afterwards', ({ after }) => `${after}%`],
    ],
    '',
  );
  out.say(`\n${counted(moves.length, 'move')} would even the hosts out.`, 'bold');
}

export function rebalance(session: Session, flags: DrainFlags): Promise<void> {
  const command: PlannedMoves<Rebalancing> = {
    plan: () => session.ask('rebalancing', {}, PLAN_MS),
    show: showRebalancing,
    question: 'Rebalance?',
    order: (_, terms) => ({ type: 'rebalance', ...terms }),
    isEmpty: ({ moves }) => moves.length === 0,
  };
  return runMoves(session, command, flags);
}

export async function budgets(session: Session): Promise<void> {
  const { out } = session;
  const rows = await session.ask('budgets', { deployment: session.anyDeployment });
  out.list(
    rows,
    [
      ['Deployment', (row) => row.deployment],
      ['Group', (row) => row.group],
      ['Healthy', (row) => `${row.healthy}/${row.wanted}`],
      ['Floor', (row) => row.floor],
      ['From', (row) => row.setting],
      ['Disruptions allowed', (row) => row.allowed],
      ['Successors start first', (row) => (row.surges ? 'yes' : 'no')],
    ],
    'No groups.',
  );
  for (const { deployment, group, setting, wanted } of rows.filter(({ never }) => never))
    out.complain(
      `Warning: ${deployment}/${group} can never allow a disruption: ${setting} keeps all ${thousands(wanted)}, and no successor can start first. Every drain and update of it needs --force.`,
    );
}
