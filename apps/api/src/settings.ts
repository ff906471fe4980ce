import type { Listen } from '@billet/contracts';
import type { ApiRole } from '@billet/routes';

export const API_SETTINGS = Symbol('api settings');
export const BUS_ADDRESS = Symbol('bus address');
/** An object into which the server writes its URL. */
export const LISTENING = Symbol('listening');

export interface ApiSettings {
  readonly http: Listen;
  /** A key and its certificate, in PEM. */
  readonly tls?: string;
  /** Tokens that are accepted beside those of issued credentials. */
  readonly tokens: readonly { readonly token: string; readonly role: ApiRole; readonly name: string }[];
  /** The folder of the built dashboard. */
  readonly assets: string;
}
