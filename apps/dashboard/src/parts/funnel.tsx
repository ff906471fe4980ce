import { type Funnel, thousands } from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import type { VNode } from 'preact';

export function FunnelChart({ hosts, funnel }: { hosts: number; funnel: Funnel }): VNode {
  let left = hosts;
  const stages = [{ filter: 'All hosts', removed: 0, nearest: [] }, ...funnel.filter(({ removed }) => removed > 0)].map(
    (stage) => ({ ...stage, left: (left -= stage.removed) }),
  );
  const passed = funnel.filter(({ removed }) => removed === 0).map(({ filter }) => filter);
  const share = (count: number): string => `${(100 * count) / Math.max(1, hosts)}%`;
  return (
    <>
      <ol class="funnel" aria-label="Filters, in order">
        {stages.map((stage) => (
          <li key={stage.filter}>
            <b>{stage.filter}</b>
            <span class="stage" aria-hidden="true">
              <span class="left" style={{ width: share(stage.left) }} />
              <span class="out" style={{ width: share(stage.removed) }} />
            </span>
            <span>
              {stage.removed > 0 && `${thousands(stage.removed)} ruled out, `}
              <b>{thousands(stage.left)}</b> left
            </span>
            {stage.nearest.length > 0 && (
              <ul aria-label="Nearest misses">
                {stage.nearest.map((miss) => (
                  <li>Nearest: {escapeControls(miss)}</li>
                ))}
              </ul>
            )}
          </li>
        ))}
      </ol>
      {passed.length > 0 && <p class="quiet">These ruled out none: {passed.join(', ')}.</p>}
    </>
  );
}
