import type { Identity, Listen } from '@billet/contracts';
import type { OidcSettings } from '@billet/manifest';

export const API_SETTINGS = Symbol('api settings');
export const BUS_ADDRESS = Symbol('bus address');
/** An object into which the server writes its URL. */
export const LISTENING = Symbol('listening');

export interface ApiSettings {
  readonly http: Listen;
  /** A key and its certificate, in PEM. */
  readonly tls?: string;
  /** Tokens that are accepted beside those of issued credentials. */
  readonly tokens: readonly (Identity & { readonly token: string })[];
  readonly oidc?: OidcSettings;
  /** The folder of the built dashboard. */
  readonly assets: string;
}
