import { Bus, type BusAddress, Forbidden } from '@billet/bus';
import { badgeOf, type Identity, readToken, sha256 } from '@billet/contracts';
import { BUS } from '@billet/service';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Oidc } from './oidc';
import { API_SETTINGS, type ApiSettings, BUS_ADDRESS } from './settings';

/** How long a revoked token may go on working. */
const TRUSTED_MS = 5000;
/** How long a token that has worked is spared the rate limit for strangers. */
const FAMILIAR_MS = 600_000;

/**
 * Identifies callers by their tokens. It keeps no list of them: a token holds credentials, and the bus says whether
 * they are valid, or it is signed by the OpenID provider.
 */
@Injectable()
export class Authenticator implements OnModuleDestroy {
  /** Fixed tokens, by their hash, so that the time of a look-up reveals nothing about them. */
  private readonly fixed: ReadonlyMap<string, Identity>;
  private readonly seen = new Map<string, { caller: Promise<Identity | null>; at: number; good: boolean }>();
  private readonly sweeper = setInterval(() => this.sweep(), TRUSTED_MS).unref();

  constructor(
    @Inject(API_SETTINGS) { tokens }: ApiSettings,
    @Inject(BUS_ADDRESS) private readonly address: BusAddress,
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Oidc) private readonly oidc: Oidc,
  ) {
    this.fixed = new Map(tokens.map(({ token, ...caller }) => [sha256(token), caller]));
  }

  /** A name for the rate limit, if the token has worked lately. */
  familiar(token: string): string | undefined {
    const key = sha256(token);
    return this.fixed.has(key) || this.seen.get(key)?.good ? key : undefined;
  }

  async callerOf(token: string): Promise<Identity | null> {
    const key = sha256(token);
    let known = this.seen.get(key);
    if (this.fixed.has(key)) return this.fixed.get(key) ?? null;
    if (!known || Date.now() - known.at > TRUSTED_MS) {
      known = { caller: this.verify(token), at: Date.now(), good: known?.good ?? false };
      this.seen.set(key, known);
    }
    const caller = await known.caller.catch((error: unknown) => {
      known.at = 0;
      throw error;
    });
    known.good = caller !== null;
    return caller;
  }

  onModuleDestroy(): void {
    clearInterval(this.sweeper);
  }

  /** Checks a token on the bus. Only the holder of that role, name and team may subscribe under their inbox prefix. */
  private async verify(token: string): Promise<Identity | null> {
    const claim = readToken(token);
    if (!claim) return this.oidc.identityOf(token);
    // A bus that asks for no credentials would accept any token.
    if (!this.bus.connection.info?.auth_required) return null;
    const { seed, ...identity } = claim;
    const { url, ca } = this.address;
    const inbox = badgeOf(identity.role, identity.name, identity.team);
    const trial = await Bus.connect({ url, ca, seed, inbox }, 'api caller', 'client').catch((error: unknown) => {
      if (error instanceof Forbidden) return null;
      throw error;
    });
    if (!trial) return null;
    try {
      let refused = false;
      trial.connection.subscribe(`${inbox}.trial`, { callback: (error) => void (refused ||= error !== null) });
      await trial.connection.flush();
      return (refused as boolean) ? null : identity;
    } finally {
      await trial.close();
    }
  }

  private sweep(): void {
    for (const [key, { at, good }] of this.seen)
      if (Date.now() - at > (good ? FAMILIAR_MS : TRUSTED_MS)) this.seen.delete(key);
  }
}
