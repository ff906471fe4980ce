import type { NoticeKind, QueryName, QueueName } from '@billet/contracts';
import { MessagePattern } from '@nestjs/microservices';

export type Route =
  | { readonly type: 'notice'; readonly name: NoticeKind }
  | { readonly type: 'query'; readonly name: QueryName }
  | { readonly type: 'command'; readonly name: QueueName };

const on = (route: Route): MethodDecorator => MessagePattern(`${route.type}:${route.name}`, { route });

/** Core NATS: at most once. */
export const OnNotice = (name: NoticeKind): MethodDecorator => on({ type: 'notice', name });

/** Request and reply. What the handler returns or throws goes back to the asker. */
export const OnQuery = (name: QueryName): MethodDecorator => on({ type: 'query', name });

/** JetStream: acknowledged when the handler returns, and delivered again if it throws. */
export const OnCommand = (name: QueueName): MethodDecorator => on({ type: 'command', name });
