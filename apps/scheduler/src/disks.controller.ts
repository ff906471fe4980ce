import { type Bus, Unanswered } from '@billet/bus';
import { type Query, Refused, type Reply } from '@billet/contracts';
import { BUS, OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';

/** How long to wait for the disk's host: less than the asking agent waits. */
const ANSWER_MS = 8000;
const REMEMBERED_MS = 60_000;

function unanswered(error: unknown): Unanswered {
  if (error instanceof Unanswered) return error;
  throw error;
}

/** Passes a disk from its host to the one that has a claim to copy it, and to no other. */
@Controller()
export class DisksController {
  /** A cache of allowed transfers. Finding the claim is a pass over all claims, and a disk has many chunks. */
  private readonly allowed = new Set<string>();

  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
  ) {}

  @OnQuery('pullDigest')
  async digest(pull: Query<'pullDigest'>): Promise<Reply<'pullDigest'>> {
    await this.requireClaim(pull);
    const reply = await this.bus.ask('diskDigest', { host: pull.from, disk: pull.disk }, ANSWER_MS).catch(unanswered);
    // A host that takes the query and does not answer is still computing the checksum. One that is gone does not take
    // it.
    return reply instanceof Unanswered ? (reply.timedOut ? 'summing' : 'absent') : reply;
  }

  @OnQuery('pullChunk')
  async chunk(pull: Query<'pullChunk'>): Promise<Reply<'pullChunk'>> {
    await this.requireClaim(pull);
    const reply = await this.bus.ask('diskChunk', { ...pull, host: pull.from }, ANSWER_MS).catch(unanswered);
    return reply instanceof Unanswered ? null : reply;
  }

  private async requireClaim({ host, from, disk }: Query<'pullDigest'>): Promise<void> {
    const key = [host, from, disk].join(' ');
    if (this.allowed.has(key)) return;
    const claimed = await this.fleet.read(({ claims }) =>
      [...claims.values()].some(
        ({ grant }) => grant.host === host && grant.disk?.copyOf?.id === disk && grant.disk.copyOf.host === from,
      ),
    );
    if (!claimed) throw new Refused(`Disk ${disk} is not moving from ${from} to ${host}.`);
    this.allowed.add(key);
    setTimeout(() => this.allowed.delete(key), REMEMBERED_MS).unref();
  }
}
