import { BadInput, type Identity } from '@billet/contracts';
import type { Document } from './document/document';
import { field, flag, label, list, listOrOne, maybe, name, oneOf, or, text } from './schema/fields';
import { Reader } from './schema/reader';
import { section } from './schema/sections';

/* The file that tells the api about an OpenID provider. */

export interface OidcSettings {
  readonly issuer: string;
  readonly clientId: string;
  /** Absent for a public client. */
  readonly clientSecret?: string;
  /** Where browsers reach the dashboard, and so where the provider sends them back. */
  readonly url: string;
  readonly scopes: readonly string[];
  /** Beside the client's id, for the access tokens of scripts. */
  readonly audiences: readonly string[];
  readonly nameClaim: string;
  readonly groupsClaim: string;
  readonly roles: readonly (Pick<Identity, 'role' | 'team'> & { readonly group: string })[];
}

const url = field('an https URL with no query, or an http one on 127.0.0.1 or localhost', (written) => {
  const parsed = URL.parse(written.trim());
  const isSafe =
    parsed?.protocol === 'https:' ||
    (parsed?.protocol === 'http:' && ['127.0.0.1', 'localhost'].includes(parsed.hostname));
  return isSafe && parsed.href === parsed.origin + parsed.pathname ? parsed.href : undefined;
});
const claim = field('one line of text', (written) => /^\P{Cc}{1,500}$/u.exec(written.trim())?.[0]);

const fileSchema = section({
  issuer: url,
  client_id: claim,
  client_secret: maybe(text),
  url,
  scopes: or(listOrOne(label), ['email', 'profile', 'groups']),
  audiences: or(listOrOne(claim), []),
  name_claim: or(claim, 'email'),
  groups_claim: or(claim, 'groups'),
  roles: list(
    section({ group: claim, role: oneOf(['operator', 'viewer']), team: maybe(name), fleet_wide: or(flag, false) }),
  ),
});

export function readOidcFile(document: Document): OidcSettings {
  const reader = new Reader(document);
  const written = reader.read(fileSchema);
  // Neither a team that was left empty nor a key that was misspelt may give anyone more than was meant.
  written.roles.forEach(({ team, fleet_wide: isFleetWide }, position) => {
    if ((team === undefined) !== isFleetWide)
      reader.fail(['roles', position], 'needs a team or fleet_wide: true, and not both');
  });
  reader.stopIfFailed();
  if (reader.warnings.length > 0)
    throw new BadInput(
      reader.warnings.map((one) => ({ ...one, message: one.message.replace(/ is neither.*ignored/, ' is not a key') })),
    );
  return {
    issuer: written.issuer,
    clientId: written.client_id,
    clientSecret: written.client_secret,
    url: written.url,
    scopes: [...new Set(['openid', ...written.scopes])],
    audiences: written.audiences,
    nameClaim: written.name_claim,
    groupsClaim: written.groups_claim,
    roles: written.roles.map(({ group, role, team = null }) => ({ group, role, team })),
  };
}
