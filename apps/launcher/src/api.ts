import { fileURLToPath } from 'node:url';
import type { ApiSettings } from '@billet/api';
import { readSource } from '@billet/client';
import { type Listen, Refused } from '@billet/contracts';
import { readOidc } from './settings';

/** All built code lies directly in dist/. */
export const DASHBOARD = fileURLToPath(new URL('dashboard', import.meta.url));

export interface ApiRequest {
  readonly http: Listen;
  readonly tls?: string;
  /** The path of the OpenID provider's file. */
  readonly oidc?: string;
}

const SHORTEST_TOKEN = 20;

/** The api's settings. Tokens from the environment are for a bus that does not use issued credentials. */
export async function apiSettings({ http, tls, oidc }: ApiRequest): Promise<ApiSettings> {
  const tokens = (['operator', 'viewer'] as const).flatMap((role) => {
    const variable = `BILLET_API_${role.toUpperCase()}_TOKEN`;
    const token = process.env[variable];
    if (token && !new RegExp(`^\\S{${SHORTEST_TOKEN},}$`).test(token))
      throw new Refused(`${variable} needs at least ${SHORTEST_TOKEN} characters, and no spaces.`);
    return token ? { token, role, name: role, team: null } : [];
  });
  const pem = tls ? (await readSource(tls)).text : undefined;
  if (pem !== undefined && !(pem.includes('PRIVATE KEY-----') && pem.includes('CERTIFICATE-----')))
    throw new Refused(`${tls ?? ''} has to hold both a key and its certificate, in PEM.`);
  return { http, tls: pem, tokens, oidc: await readOidc(oidc), assets: DASHBOARD };
}
