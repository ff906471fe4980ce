import { BusUnreachable } from '@billet/bus';
import type { Finding } from '@billet/contracts';
import { UsageError } from '../options';
import type { Tone } from '../output';
import type { Session } from '../session';

const TONES: Record<Finding['level'], Tone> = { ok: 'green', warn: 'yellow', fail: 'red' };

export async function doctor(session: Session): Promise<void> {
  const { out } = session;
  const findings = await session.client().then(
    (client) => client.diagnose(),
    (error: unknown): Finding[] => {
      if (error instanceof BusUnreachable)
        return [{ check: 'bus', level: 'fail', text: `No cluster answers. ${error.message}` }];
      throw error;
    },
  );
  out.result(findings, () => {
    for (const { level, check, text } of findings)
      out.stream.write(`${out.paint(level.padEnd(4), TONES[level])}  ${check.padEnd(8)}  ${out.paint(text)}\n`);
  });
  if (findings.some(({ level }) => level === 'fail')) process.exitCode = 1;
}

export async function parked(
  session: Session,
  action: 'retry' | 'discard' | undefined,
  number: number | undefined,
  { limit }: { limit: number },
): Promise<void> {
  const { out } = session;
  if (action === undefined)
    return out.list(
      await session.ask('parked', { limit }),
      [
        ['Number', (row) => row.number],
        ['Time', (row) => row.time],
        ['Subject', (row) => row.subject],
        ['Task', (row) => row.id],
        ['Type', (row) => row.type],
        ['Why', (row) => row.reason],
      ],
      'No command is parked.',
    );
  if (number === undefined) throw new UsageError(`Say which: billet parked ${action} NUMBER`);
  const view = await session.ask('settleParked', { number, action });
  const follow = view.id === null ? '' : ` Follow it with: billet task ${view.id}`;
  out.result(view, () => out.say(action === 'retry' ? `Queued ${number} again.${follow}` : `Discarded ${number}.`));
}
