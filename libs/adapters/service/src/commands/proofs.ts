import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { identityText, Malformed, readIdentityText } from '@billet/bus';
import { type Identity, sha256 } from '@billet/contracts';
import { type EventStore, PROOF_KEYS } from '@billet/event-store';
import { LRUCache } from 'lru-cache';

/** A store may be emptied or restored under a running service, so a key is looked up again this often. */
const KEPT_MS = 5000;

const signatureOf = (key: Uint8Array, sender: string, command: Uint8Array): string =>
  createHmac('sha256', key).update(`${sender}.`).update(command).digest('base64url');

/**
 * Carries a command's proven sender through its queue, on which a fleet-wide operator may publish too. The signature's
 * key is in the store, which only services reach.
 */
export class Proofs {
  private readonly keys = new LRUCache<string, Uint8Array>({
    max: 16,
    ttl: KEPT_MS,
    ignoreFetchAbort: true,
    fetchMethod: async (id) => (await this.store.getChunk(PROOF_KEYS + id, 0)) ?? undefined,
  });
  private signingKey: { readonly id: Promise<string>; readonly until: number } | null = null;

  constructor(private readonly store: EventStore) {}

  async sign(sender: Identity, command: Uint8Array): Promise<string> {
    if (Date.now() >= (this.signingKey?.until ?? 0)) this.signingKey = null;
    const id = await (this.signingKey ??= { id: this.anyKey(), until: Date.now() + KEPT_MS }).id;
    const key = await this.keys.forceFetch(id);
    return [id, identityText(sender), signatureOf(key, identityText(sender), command)].join('.');
  }

  /** Throws Malformed unless a gateway signed the proof, for this very command. */
  async verify(proof: string, command: Uint8Array): Promise<Identity> {
    const [, id, sender = '', signature = ''] = /^([\da-f]{16})\.([\w-]+)\.([\w-]{43})$/.exec(proof) ?? [];
    const key = id === undefined ? undefined : await this.keys.fetch(id);
    const isSigned = key && timingSafeEqual(Buffer.from(signature), Buffer.from(signatureOf(key, sender, command)));
    const identity = isSigned ? readIdentityText(sender) : null;
    if (!identity) throw new Malformed('The proof of its sender is not valid.');
    return identity;
  }

  /** Schedulers that race each make a key, and all of those are valid. */
  private async anyKey(): Promise<string> {
    const [known] = await this.store.keys(PROOF_KEYS);
    if (known !== undefined) return known.slice(PROOF_KEYS.length);
    const key = randomBytes(32);
    const id = sha256(key.toString('hex')).slice(0, 16);
    await this.store.putChunk(PROOF_KEYS + id, 0, key);
    return id;
  }
}
