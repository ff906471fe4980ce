import { type DeploymentEvent, emptyStream, readDeploymentEvent, type StreamName } from '@billet/contracts';
import { type ReplayStore, StreamReader } from '@billet/event-store';

/** Every hash in a deployment's revisions. It goes by their text and not by their fields, so that none is overlooked. */
export async function hashesNamedIn(store: ReplayStore, name: StreamName): Promise<Set<string>> {
  const hashes = new Set<string>();
  const model = { name, empty: emptyStream, evolve: () => undefined, read: readDeploymentEvent, checkpoints: 'none' };
  const take = (event: DeploymentEvent): void => {
    if (event.type === 'RevisionDeclared')
      for (const [hash] of JSON.stringify(event).matchAll(/[\da-f]{64}/g)) hashes.add(hash);
  };
  await new StreamReader(store, model).each(0, take, true);
  return hashes;
}
