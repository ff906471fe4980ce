import { counted, type TaskView } from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { path, withQuery } from '../api';
import { NOTHING, streamOf, withClock } from '../changes';
import { useLive } from '../live';
import { Migrations } from '../migrations';
import { Progress } from '../parts/marks';
import { LeftOfDrain } from '../tasks';

/** A version past any event, so that no line of the log is sent. */
const PAST_ANY_VERSION = 10 ** 14;

interface Props {
  readonly task: TaskView;
  readonly onEnd: (task: TaskView) => void;
  readonly onDismiss: () => void;
}

/** A task that was started on this page, followed to its end whichever view is open. */
export function Outcome({ task: known, onEnd, onDismiss }: Props): VNode {
  const { id, deployment } = known;
  const where = withQuery(path`/tasks/${id}`, { after: PAST_ANY_VERSION, deployment });
  const live = useLive<{ task: TaskView }>(
    where,
    known.state === 'running' ? withClock(streamOf(deployment)) : NOTHING,
  );
  const task = live.data?.task ?? known;
  useEffect(() => (task.state === 'running' ? undefined : onEnd(task)), [task.state]);
  const cause = task.error ?? task.stalled ?? live.error?.message;
  return (
    <section class={`banner outcome ${cause === undefined ? '' : 'bad'}`} aria-label={`Task ${id}`}>
      <p class="facts">
        <b>
          <Progress is={task.state} />
        </b>
        <a href={path`#/tasks/${id}`}>{escapeControls(task.description)}</a>
        {task.state === 'running' && <span aria-live="off">{counted(task.remaining, 'instance')} to go</span>}
        <button onClick={onDismiss}>Dismiss</button>
      </p>
      {cause !== undefined && <p class="lines">{escapeControls(cause)}</p>}
      <Migrations of={task.migrations ?? []} />
      <LeftOfDrain task={task} />
    </section>
  );
}
