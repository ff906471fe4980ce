import type { VNode } from 'preact';
import { localTime } from '../words';

interface Props {
  readonly label: string;
  readonly at: number | null;
  readonly onPick: (at: number | null) => void;
}

/** A field for a time, in whole seconds and in the browser's zone. */
export const TimeField = ({ label, at, onPick }: Props): VNode => (
  <input
    type="datetime-local"
    step={1}
    aria-label={label}
    value={at === null ? undefined : localTime(at).replace(' ', 'T')}
    // The key makes a new field, since one that is half filled in would be emptied by each render.
    key={at === null}
    onChange={({ currentTarget: { value, validity } }) =>
      validity.badInput || onPick(value === '' ? null : Math.max(0, new Date(value).getTime()))
    }
  />
);
