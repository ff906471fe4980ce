import { type Command, isoTime, NotFound, Refused, type TaskView } from '@billet/contracts';
import type { Bus } from './bus';

const ANSWER_MS = 10_000;

/** The refusal to retry a parked command, which would then be applied after one that was sent later. */
export class Overtaken extends Refused {
  constructor({ id, description }: TaskView) {
    super(
      `Task ${id} (${description}) has been accepted since this command was sent. If it is still wanted, run it anew.`,
    );
  }
}

/** Throws Overtaken if the command's deployment, or the fleet, has accepted another since this one was first queued. */
export async function requireNotOvertaken(bus: Bus, command: Command, sentAt: number): Promise<void> {
  const own = { id: command.id, after: Number.MAX_SAFE_INTEGER };
  try {
    const [[latest], stored] = await Promise.all(
      'deployment' in command
        ? [
            bus.ask('deploymentTasks', { deployment: command.deployment, limit: 1 }, ANSWER_MS),
            bus.ask('deploymentTask', { deployment: command.deployment, ...own }, ANSWER_MS),
          ]
        : [bus.ask('fleetTasks', { limit: 1 }, ANSWER_MS), bus.ask('fleetTask', own, ANSWER_MS)],
    );
    if (!stored && latest && latest.started_at > isoTime(sentAt)) throw new Overtaken(latest);
  } catch (error) {
    // A deployment that does not exist has accepted nothing.
    if (!(error instanceof NotFound)) throw error;
  }
}
