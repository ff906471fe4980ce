import { escapeControls } from '@billet/narration';
import type { ComponentChildren, VNode } from 'preact';
import type { Live } from '../live';

export const Loading = ({ what = 'Loading' }: { what?: string }): VNode => (
  <p class="empty" role="status">
    {what}…
  </p>
);

export const Empty = ({ children }: { children: ComponentChildren }): VNode => <p class="empty">{children}</p>;

export const Fault = ({ text }: { text: string }): VNode => (
  <p class="banner bad lines" role="alert">
    {escapeControls(text)}
  </p>
);

/** Shows an answer, or that it is awaited, or why there is none. An old answer is never passed off as current. */
export function Shown<T>({
  live: { data, error },
  children,
}: {
  live: Live<T>;
  children: (data: T) => ComponentChildren;
}): VNode {
  if (data === undefined || error?.problem.status === 404) return error ? <Fault text={error.message} /> : <Loading />;
  return (
    <>
      {error && <Fault text={`This could not be brought up to date. ${error.message}`} />}
      {children(data)}
    </>
  );
}
