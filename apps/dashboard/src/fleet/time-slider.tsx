import type { VNode } from 'preact';
import { localTime } from '../words';

const STEPS = 1000;

interface Props {
  readonly since: number;
  readonly now: number;
  /** Null: live. */
  readonly at: number | null;
  readonly onMove: (at: number | null) => void;
}

/** The slider is for looking around, and the field for going to an exact second. */
export function TimeSlider({ since, now, at, onMove }: Props): VNode {
  const span = Math.max(1, now - since);
  return (
    <div class="time">
      <label class="grow">
        Time
        <input
          type="range"
          min={0}
          max={STEPS}
          value={at === null ? STEPS : Math.round((STEPS * (at - since)) / span)}
          aria-valuetext={at === null ? 'now' : localTime(at)}
          onInput={({ currentTarget: { valueAsNumber: step } }) =>
            onMove(step === STEPS ? null : Math.round(since + (span * step) / STEPS))
          }
        />
      </label>
      <input
        type="datetime-local"
        step={1}
        aria-label="Exact time"
        value={at === null ? undefined : localTime(at).replace(' ', 'T')}
        key={at === null}
        onChange={({ currentTarget: { value } }) => value && onMove(Math.max(0, new Date(value).getTime()))}
      />
      <button aria-pressed={at === null} onClick={() => onMove(null)}>
        Live
      </button>
    </div>
  );
}
