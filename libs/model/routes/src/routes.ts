import { byName, type Identity } from '@billet/contracts';
import { MESSAGE_ROUTES } from './message-routes';
import { MULTI_STEP_ROUTES } from './multi-step-routes';
import type { Route } from './route';

export const ROUTES: readonly Route[] = [...MESSAGE_ROUTES, ...MULTI_STEP_ROUTES].sort((a, b) =>
  byName(a.path, b.path),
);

export const mayUse = ({ role, team }: Identity, route: Route): boolean =>
  (role === 'operator' || route.role === 'viewer') && (team === null || route.teams);
