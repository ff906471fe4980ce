import { type Identity, labelSchema, messageOf } from '@billet/contracts';
import type { OidcSettings } from '@billet/manifest';
import { Inject, Injectable } from '@nestjs/common';
import type { FastifyInstance } from 'fastify';
import { createRemoteJWKSet, decodeJwt, errors, type JWTPayload, jwtVerify } from 'jose';
import * as openid from 'openid-client';
import { z } from 'zod';
import { HttpProblem } from './problems';
import { API_SETTINGS, type ApiSettings } from './settings';

interface Provider {
  readonly client: openid.Configuration;
  readonly keys: ReturnType<typeof createRemoteJWKSet>;
}

/** What the page keeps while its user is at the provider, so that any replica can finish a sign-in. */
const secretsSchema = z.object({ state: z.string().min(1), nonce: z.string().min(1), verifier: z.string().min(1) });
const finishSchema = secretsSchema.extend({ query: z.string() });

const TIMEOUT_SECONDS = 10;

const unreachable = ({ issuer }: OidcSettings, error: unknown): HttpProblem =>
  new HttpProblem(503, `The OpenID provider at ${issuer} cannot be used: ${messageOf(error)}.`, { 'retry-after': '5' });

async function discover({ issuer, clientId, clientSecret }: OidcSettings): Promise<Provider> {
  // The file's reader allows http only on loopback.
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- it is marked only so that it stands out
  const execute = issuer.startsWith('http:') ? [openid.allowInsecureRequests] : [];
  const proof = clientSecret === undefined ? openid.None() : openid.ClientSecretBasic(clientSecret);
  const client = await openid.discovery(new URL(issuer), clientId, undefined, proof, {
    execute,
    timeout: TIMEOUT_SECONDS,
  });
  return { client, keys: createRemoteJWKSet(new URL(client.serverMetadata().jwks_uri ?? '')) };
}

/** The first rule that names one of the user's groups gives the role. */
function identityIn(claims: JWTPayload, { nameClaim, groupsClaim, roles }: OidcSettings): Identity {
  const written = claims[nameClaim];
  // No issued name has a colon, so the audit log cannot take one for the other.
  const name = typeof written === 'string' ? labelSchema.safeParse(`oidc:${written}`).data : undefined;
  if (name === undefined)
    throw new HttpProblem(403, `The provider's token has no usable "${nameClaim}" claim to name you by.`);
  if (nameClaim === 'email' && String(claims.email_verified) === 'false')
    throw new HttpProblem(403, 'The provider has not verified your email address.');
  const groups: unknown[] = [claims[groupsClaim]].flat();
  const rule = roles.find(({ group }) => groups.includes(group));
  if (!rule)
    throw new HttpProblem(403, `None of the groups in your token's "${groupsClaim}" claim has a role in Billet.`);
  return { name, role: rule.role, team: rule.team };
}

function issuerOf(token: string): string | undefined {
  try {
    return decodeJwt(token).iss;
  } catch {
    return undefined;
  }
}

/** Sign-in through OpenID Connect. The provider's signed token is the bearer token, so the api keeps no sessions. */
@Injectable()
export class Oidc {
  private readonly settings: OidcSettings | undefined;
  private provider: Promise<Provider> | null = null;

  constructor(@Inject(API_SETTINGS) { oidc }: ApiSettings) {
    this.settings = oidc;
  }

  /** Null unless the provider has signed the token for Billet, and it has not run out. */
  async identityOf(token: string): Promise<Identity | null> {
    const { settings } = this;
    if (!settings || issuerOf(token) === undefined) return null;
    const { client, keys } = await this.providerOf(settings);
    const expected = {
      issuer: client.serverMetadata().issuer,
      audience: [settings.clientId, ...settings.audiences],
      requiredClaims: ['exp'],
    };
    const verified = await jwtVerify(token, keys, expected).catch((error: unknown) => {
      const isTokensFault =
        error instanceof errors.JOSEError &&
        !['ERR_JOSE_GENERIC', 'ERR_JWKS_TIMEOUT', 'ERR_JWKS_INVALID'].includes(error.code);
      if (isTokensFault) return null;
      throw unreachable(settings, error);
    });
    return verified && identityIn(verified.payload, settings);
  }

  /** The routes by which the dashboard signs in. They need no token. */
  addRoutes(web: FastifyInstance): void {
    const { settings } = this;
    web.get('/oidc', () => ({ issuer: settings?.issuer ?? null }));
    if (!settings) return;
    web.post('/oidc/start', () => this.start(settings));
    web.post('/oidc/finish', ({ body }) => this.finish(settings, body));
  }

  private async start(settings: OidcSettings): Promise<{ url: string; secrets: z.infer<typeof secretsSchema> }> {
    const secrets = {
      state: openid.randomState(),
      nonce: openid.randomNonce(),
      verifier: openid.randomPKCECodeVerifier(),
    };
    const url = openid.buildAuthorizationUrl((await this.providerOf(settings)).client, {
      redirect_uri: settings.url,
      scope: settings.scopes.join(' '),
      state: secrets.state,
      nonce: secrets.nonce,
      code_challenge: await openid.calculatePKCECodeChallenge(secrets.verifier),
      code_challenge_method: 'S256',
    });
    return { url: url.href, secrets };
  }

  private async finish(settings: OidcSettings, body: unknown): Promise<{ token: string }> {
    const { data } = finishSchema.safeParse(body);
    if (!data)
      throw new HttpProblem(400, 'Send the secrets from /oidc/start, and the query that the provider sent back.');
    const { client } = await this.providerOf(settings);
    const checks = { pkceCodeVerifier: data.verifier, expectedState: data.state, expectedNonce: data.nonce };
    const returned = Object.assign(new URL(settings.url), { search: data.query });
    const { id_token: token = '' } = await openid
      .authorizationCodeGrant(client, returned, checks)
      .catch((error: unknown) => {
        const { error: code } = error as { error?: unknown };
        throw new HttpProblem(401, `The sign-in failed: ${typeof code === 'string' ? code : messageOf(error)}.`);
      });
    return { token };
  }

  /** It is looked up when it is first needed, so that a provider which is down does not keep the api from starting. */
  private providerOf(settings: OidcSettings): Promise<Provider> {
    return (this.provider ??= discover(settings).catch((error: unknown) => {
      this.provider = null;
      throw unreachable(settings, error);
    }));
  }
}
