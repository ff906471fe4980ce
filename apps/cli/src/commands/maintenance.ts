import { setTimeout } from 'node:timers/promises';
import {
  type Consolidation,
  counted,
  type DiskPolicy,
  type FleetPlan,
  groupBy,
  type Straggler,
  thousands,
} from '@billet/contracts';
import { describeStraggler } from '@billet/narration';
import { type Order, runTask, submit, watch } from '../following';
import { type ForceFlag, UsageError } from '../options';
import type { Output } from '../output';
import { checkedName, type Session } from '../session';
import { parseDuration } from '../time';

interface HostFlags {
  readonly zone?: string;
}

interface DrainFlags {
  readonly timeout?: string;
  readonly dryRun?: boolean;
}

const PLAN_MS = 600_000;
const SHOWN_LIVE = 8;

function hostsOf(names: readonly string[], { zone }: HostFlags): { hosts: string[]; zone: string | null } {
  if (names.length === 0 && !zone) throw new UsageError('Name a host, or a zone with --zone.');
  return { hosts: names.map((name) => checkedName(name, 'host')), zone: zone ?? null };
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

/** The log says each thing once. On a terminal, what is left stays in view below it. */
async function runDrain(session: Session, order: Order): Promise<void> {
  const over = new AbortController();
  const keepInView = async (id: string): Promise<void> => {
    while (session.out.live && (await setTimeout(500, true, over).catch(() => false))) {
      const text = liveText(await session.ask('stragglers', { id }, 2000).catch(() => []));
      session.aside = () => text;
    }
  };
  const task = await submit(session, order);
  void keepInView(task.id);
  await watch(session, task).finally(() => over.abort());
}

function showMoves(out: Output, moves: FleetPlan['moves']): void {
  out.table(
    moves,
    [
      ['Instance', (row) => row.instance],
      ['From', (row) => row.from],
      ['To', (row) => row.to],
    ],
    'No instance moves.',
  );
}

export async function drain(
  session: Session,
  names: string[],
  flags: HostFlags & DrainFlags & ForceFlag & { moveDisks?: boolean; inPlace?: boolean },
): Promise<void> {
  const { out } = session;
  const disks: DiskPolicy = flags.moveDisks ? 'move' : flags.inPlace ? 'in-place' : 'block';
  const request = { ...hostsOf(names, flags), disks, force: flags.force };
  const timeoutMs = flags.timeout === undefined ? null : parseDuration(flags.timeout);
  if (!flags.dryRun) return runDrain(session, { type: 'drain', ...request, timeoutMs });
  const plan = await session.ask('drainPlan', request, PLAN_MS);
  out.result(plan, () => {
    showMoves(out, plan.moves);
    for (const one of plan.stragglers)
      out.say(`\n${describeStraggler(one)}`, one.state === 'resting' ? 'plain' : 'red');
    out.say(
      `\nThe drain of ${counted(plan.hosts.length, 'host')} would ${plan.fits ? '' : 'not '}finish. Nothing was done.`,
      'bold',
    );
  });
  if (!plan.fits) process.exitCode = 1;
}

const PINS = {
  disk: 'a persistent disk',
  affinity: 'a strict affinity group',
  budget: 'a budget that allows no eviction',
  busy: 'a replacement in progress',
};

function showConsolidation(out: Output, { hosts, frees, moves, pinned }: Consolidation): void {
  if (hosts.length > 0) showMoves(out, moves);
  for (const [why, some] of groupBy(pinned, (one) => one.why)) {
    const named = some.slice(0, 5).map(({ host, by }) => `${host} (${by})`);
    out.say(
      `Held by ${PINS[why]}: ${named.join(', ')}${some.length > 5 ? ` and ${thousands(some.length - 5)} more` : ''}.`,
    );
  }
  if (hosts.length === 0) return out.say('No host can be emptied.', 'bold');
  out.say(`\nTo be left cordoned: ${hosts.join(', ')}.`);
  const room = `${thousands(frees.cpu)} cores and ${thousands(frees.ram)} MiB of RAM`;
  out.say(`${counted(moves.length, 'move')} would free ${counted(hosts.length, 'host')}, with ${room}.`, 'bold');
}

export async function consolidate(
  session: Session,
  { spare, dryRun, timeout }: DrainFlags & { spare: number },
): Promise<void> {
  const { out, globals } = session;
  const timeoutMs = timeout === undefined ? null : parseDuration(timeout);
  const plan = await session.ask('consolidation', { spare }, PLAN_MS);
  if (dryRun || plan.hosts.length === 0) return out.result(plan, () => showConsolidation(out, plan));
  if (!out.json || !globals.nonInteractive) showConsolidation(out, plan);
  await session.confirm('Consolidate?');
  await runDrain(session, {
    type: 'consolidate',
    hosts: plan.hosts,
    moves: plan.moves.map(({ vm, to }) => ({ vm, to })),
    timeoutMs,
  });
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
