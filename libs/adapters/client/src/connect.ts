import { newTaskId } from '@billet/bus';
import type { BusAddress } from '@billet/bus';
import type { CommandDraft, QueryDraft, QueryName, Reply, TaskView } from '@billet/contracts';
import { BilletClient, type Progress } from './client';
import { findBus, readCredentials } from './credentials';
import { type PlannedOrder, type PlanOf, planOf, type WithOptionalId } from './plans';
import { uploadImageBytes } from './upload';

/** A command. Give it an `id` of your own, and it is carried out once however often it is sent. */
export type Order = WithOptionalId<CommandDraft>;

export interface Client {
  ask<Name extends QueryName>(name: Name, query: QueryDraft<Name>, timeoutMs?: number): Promise<Reply<Name>>;
  /** What the command would do. Submit it with the plan's `confirmation`, and it does no more than that. */
  plan<Planned extends PlannedOrder>(order: Planned): Promise<PlanOf<Planned>>;
  /** Resolves once its task is stored. A bad command throws BadInput or Refused. */
  submit(order: Order): Promise<TaskView>;
  /** Resolves once the task has ended, as `done` or `failed`. */
  follow(task: Pick<TaskView, 'id' | 'deployment'>, onProgress?: (progress: Progress) => void): Promise<TaskView>;
  /** `source` is a path or a URL. */
  uploadImage(
    source: string,
    image: { os: string; version: string; architecture?: string; sha256?: string },
  ): Promise<TaskView>;
  close(): Promise<void>;
}

const VERIFY_MS = 3_600_000;

/** With no options it finds the cluster as the CLI does. `credentials` is a file from `billet issue-credentials`. */
export async function connect(options: { credentials?: string; address?: BusAddress } = {}): Promise<Client> {
  const file = options.credentials ?? process.env.BILLET_CREDENTIALS;
  const credentials = file ? readCredentials(file) : undefined;
  const client = await BilletClient.connect(options.address ?? findBus(credentials));
  const submit = (order: Order, patienceMs?: number): Promise<TaskView> =>
    client.submit({ actor: credentials?.name, ...order, id: order.id ?? newTaskId() }, patienceMs);
  return {
    ask: (name, query, timeoutMs) => client.bus.ask(name, query, timeoutMs),
    plan: (order) => planOf(client.bus, order),
    submit: (order) => submit(order),
    follow: (task, onProgress) => client.follow(task, onProgress),
    uploadImage: async (source, image) =>
      submit(
        { type: 'register-image', ...image, ...(await uploadImageBytes(client.bus, source, image.sha256)) },
        VERIFY_MS,
      ),
    close: () => client.close(),
  };
}
