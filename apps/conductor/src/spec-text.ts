import { blobKey, getBlob, type ReplayStore } from '@billet/event-store';

/** The stored manifest that an event names by its hash. */
export const specText = async (store: ReplayStore, hash: string | null): Promise<string | null> =>
  hash && (await getBlob(store, blobKey('spec', hash))).toString();
