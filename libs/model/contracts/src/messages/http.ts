export type Method = 'GET' | 'POST' | 'PUT' | 'DELETE';

/** A method and a path below /v1. Each `{field}` in the path is a field of the message. */
export type MethodAndPath = `${Method} /${string}`;

/** How a command or a query is offered over HTTP. */
export interface HttpBinding<Item = never> {
  readonly at: MethodAndPath;
  /** In place of the summary of the command or the query. */
  readonly summary?: string;
  /** The body may be a YAML file, which stands for this field. */
  readonly yaml?: 'manifest' | 'config';
  /** For a list that comes in pages: a key that orders its items, and stays as it is while the list changes. */
  readonly order?: (item: Item) => readonly (string | number)[];
}

export const DEPLOYMENT_PATH = '/deployments/{deployment}';
export const GROUP_PATH = `${DEPLOYMENT_PATH}/groups/{group}`;
export const INSTANCE_PATH = `${GROUP_PATH}/instances/{instance}`;
