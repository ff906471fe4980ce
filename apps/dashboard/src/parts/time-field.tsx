import type { VNode } from 'preact';
import { localTime } from '../words';

interface Props {
  readonly label: string;
  readonly at: number | null;
  readonly onPick: (at: number | null) => void;
}

/** It takes whole seconds, in the browser's zone. */
export const TimeField = ({ label, at, onPick }: Props): VNode => (
  <input
    type="datetime-local"
    step={1}
    aria-label={label}
    value={at === null ? undefined : localTime(at).replace(' ', 'T')}
    // A new field, since one that is half filled in would be emptied by each drawing of the page.
    key={at === null}
    onChange={({ currentTarget: { value, validity } }) =>
      validity.badInput || onPick(value === '' ? null : Math.max(0, new Date(value).getTime()))
    }
  />
);
