export { asyncApiDocument } from './asyncapi';
export { type FleetMap, PAGE, type ProblemDetails, type Session } from './bodies';
export { controlsOf, openApiDocument, startsTask } from './openapi';
export { type ApiRole, type MultiStep, hasBody, paramsOf, type Route } from './route';
export { mayUse, ROUTES } from './routes';
