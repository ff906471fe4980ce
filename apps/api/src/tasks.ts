import { newTaskId } from '@billet/bus';
import type { Bus } from '@billet/bus';
import { BilletClient, type PlannedOrder, planOf } from '@billet/client';
import {
  type Command,
  type CommandDraft,
  type FleetPlan,
  isStale,
  nameSchema,
  type Plan,
  sha256,
  type Sources,
} from '@billet/contracts';
import { loadDocument, manifestName } from '@billet/manifest';
import { Injectable } from '@nestjs/common';
import { failedTask, HttpProblem } from './problems';
import type { Answer, Call, Fields } from './requests';

const PATIENCE_MS = 30_000;
/**
 * How long to wait for an eviction's outcome. One that needs room for a successor is refused only once the scheduler
 * has answered.
 */
const EVICTION_MS = 1000;

/** The task id for an Idempotency-Key: the key itself if it is a valid id, and otherwise its hash. */
export function idFor(key: string | string[] | undefined): string {
  if (key === undefined) return newTaskId();
  const text = String(key).replace(/^"(.*)"$/, '$1');
  if (text === '') throw new HttpProblem(400, 'The Idempotency-Key is empty.');
  return nameSchema.safeParse(text).data ?? sha256(text).slice(0, 32);
}

/** Turns requests into commands, and their tasks into answers. */
@Injectable()
export class Tasks {
  plan(bus: Bus, type: Command['type'], fields: Fields, signal?: AbortSignal): Promise<Plan | FleetPlan> {
    return planOf(bus, { ...fields, type } as PlannedOrder, signal);
  }

  async start(
    type: Command['type'],
    fields: Fields,
    { bus, caller, controls, request }: Call,
    patienceMs = PATIENCE_MS,
  ): Promise<Answer> {
    const client = BilletClient.over(bus);
    const id = idFor(request.headers['idempotency-key']);
    const named = type === 'deploy' &&
      !fields.deployment && { deployment: manifestName(loadDocument(fields.manifest as Sources)) };
    let task = await client.submit({ ...fields, ...named, type, id, actor: caller.name } as CommandDraft, patienceMs);
    request.log.info({ task: id, actor: caller.name }, `${type} is accepted`);
    const waitMs = Math.max((controls.wait ?? 0) * 1000, type === 'evict' ? EVICTION_MS : 0);
    if (task.state === 'running' && waitMs > 0) {
      const gone = new AbortController();
      const leave = (): void => gone.abort();
      const timer = setTimeout(leave, waitMs);
      request.socket.once('close', leave);
      task = await client.untilEnded(task, gone.signal).finally(() => {
        clearTimeout(timer);
        request.socket.off('close', leave);
      });
    }
    if (task.failure) {
      // The plan of a consolidation or a rebalancing is made before its command, and not from it.
      const plan =
        isStale(task.failure) && type !== 'consolidate' && type !== 'rebalance'
          ? await this.plan(bus, type, fields)
          : undefined;
      throw failedTask(task, task.failure, plan);
    }
    return { status: task.state === 'running' ? 202 : 200, body: task, headers: { location: `/v1/tasks/${id}` } };
  }
}
