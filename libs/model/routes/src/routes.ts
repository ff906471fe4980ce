import { byName } from '@billet/contracts';
import { MESSAGE_ROUTES } from './message-routes';
import { MULTI_STEP_ROUTES } from './multi-step-routes';
import type { Route } from './route';

export const ROUTES: readonly Route[] = [...MESSAGE_ROUTES, ...MULTI_STEP_ROUTES].sort((a, b) =>
  byName(a.path, b.path),
);
