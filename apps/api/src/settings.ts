import type { Listen } from '@billet/contracts';
import type { ApiRole } from '@billet/routes';

export const API_SETTINGS = Symbol('api settings');
export const BUS_ADDRESS = Symbol('bus address');
/** The server writes its URL into this. */
export const LISTENING = Symbol('listening');

export interface ApiSettings {
  readonly http: Listen;
  /** A key and its certificate, in PEM. */
  readonly tls?: string;
  /** Tokens that it takes beside those of issued credentials. */
  readonly tokens: readonly { readonly token: string; readonly role: ApiRole; readonly name: string }[];
  /** The built dashboard. */
  readonly assets: string;
}
