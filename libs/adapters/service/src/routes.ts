import type { NoticeKind, QueryName, QueueName } from '@billet/contracts';
import { MessagePattern } from '@nestjs/microservices';
import type { DependsOn } from './commands/held-commands';

/** The field of a notice that says which replica it is for. */
type SharedBy = 'deployment' | 'host';

export type Route =
  | { readonly type: 'notice'; readonly name: NoticeKind; readonly by?: SharedBy }
  | { readonly type: 'query'; readonly name: QueryName }
  | { readonly type: 'command'; readonly name: QueueName; readonly dependsOn?: DependsOn };

const on = (route: Route): MethodDecorator => MessagePattern(`${route.type}:${route.name}`, { route });

/** Core NATS: at most once. Every replica gets it, unless it is shared by a field. */
export const OnNotice = (name: NoticeKind, by?: SharedBy): MethodDecorator => on({ type: 'notice', name, by });

/** Request and reply. What the handler returns or throws goes back to the asker. */
export const OnQuery = (name: QueryName): MethodDecorator => on({ type: 'query', name });

/**
 * JetStream: taken by the leading replica, acknowledged when the handler returns, and tried again if it throws. A command
 * waits for every earlier one on its subject, unless `dependsOn` says that it need not.
 */
export const OnCommand = (name: QueueName, dependsOn?: DependsOn): MethodDecorator =>
  on({ type: 'command', name, dependsOn });
