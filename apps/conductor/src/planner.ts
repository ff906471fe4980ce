import { randomUUID } from 'node:crypto';
import { Bus, Encoded } from '@billet/bus';
import { type Accepted, type ChangeCommand, hashOf, type Loss, type Query } from '@billet/contracts';
import { BUS } from '@billet/service';
import { Workers } from '@billet/workers';
import { Inject, Injectable } from '@nestjs/common';
import { CommandPreparer } from './command-preparer';
import type { ConductorJobs } from './jobs/jobs';

export const headOfPlan = (): Accepted => ({
  id: `plan-${randomUUID()}`,
  actor: 'plan',
  digest: hashOf('plan'),
  description: 'plan',
});

/** Has a worker thread rehearse commands. It changes nothing, and gives a plan up once `signal` fires. */
@Injectable()
export class Planner {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(CommandPreparer) private readonly preparer: CommandPreparer,
    @Inject(Workers) private readonly workers: Workers<ConductorJobs>,
  ) {}

  async planDeploy(
    { manifest: sources, force, reattach = false, team, onlyOwn }: Query<'plan'>,
    signal: AbortSignal,
  ): Promise<Encoded> {
    const head = { ...headOfPlan(), ...(onlyOwn && { proof: { team: team ?? null, claimed: 'plan' } }) };
    const preparation = await this.preparer.deploy(sources, { force, reattach, team, ifRevision: null }, head);
    const input = { ...preparation, sources, reattach };
    return new Encoded(await this.workers.run('planDeploy', input, { queue: 'preview', signal }));
  }

  async planChange(command: ChangeCommand, signal: AbortSignal): Promise<Encoded> {
    const preparation = await this.preparer.prepare(command, headOfPlan());
    return new Encoded(await this.workers.run('planChange', preparation, { queue: 'preview', signal }));
  }

  async whatIf(query: Query<'whatIf'>, signal: AbortSignal): Promise<Loss> {
    const { fences = false } = await this.bus.ask('healing', {});
    return this.workers.run('whatIf', { query, fences }, { queue: 'preview', signal });
  }

  async planOnFleet(command: Query<'fleetPlan'>['command'], signal: AbortSignal): Promise<Encoded> {
    return new Encoded(await this.workers.run('planOnFleet', command, { queue: 'preview', signal }));
  }
}
