import { AUDIT_STREAM, type Query, type Reply } from '@billet/contracts';
import { auditEntryOfEvent } from '@billet/narration';
import { AuditLog, OnQuery } from '@billet/service';
import { History } from '@billet/workers';
import { Controller, Inject } from '@nestjs/common';

@Controller()
export class AuditController {
  constructor(
    @Inject(AuditLog) private readonly audit: AuditLog,
    @Inject(History) private readonly history: History,
  ) {}

  @OnQuery('auditLog')
  async list({ limit }: Query<'auditLog'>): Promise<Reply<'auditLog'>> {
    const entries = (await this.history.events({ stream: AUDIT_STREAM, query: { after: null, limit } })).map(
      auditEntryOfEvent,
    );
    // A sender that repeats itself may have reached several replicas.
    return [...new Map(entries.map((one) => [[one.id, one.actor, one.command, one.detail].join('\n'), one])).values()];
  }

  /** The actor is only claimed, since the register is a file that the bus does not guard. */
  @OnQuery('credentialChanges')
  async credentialChanges({ changes }: Query<'credentialChanges'>): Promise<Reply<'credentialChanges'>> {
    await Promise.all(
      changes.map(({ at, ...change }) =>
        this.audit.record({ ...change, deployment: null, outcome: 'done', doneAt: at }),
      ),
    );
    return {};
  }

  @OnQuery('auditRefusal')
  async refusal({ sender, reason, ...command }: Query<'auditRefusal'>): Promise<Reply<'auditRefusal'>> {
    await this.audit.recordRefusal({ ...command, actor: sender.name }, sender, reason);
    return {};
  }
}
