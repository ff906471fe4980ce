import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { TimeField } from '../parts/time-field';
import { localTime } from '../words';

const STEPS = 1000;
/** Browsers limit how often a page may change its address. */
const DRAG_MS = 400;

interface Props {
  readonly since: number;
  readonly now: number;
  /** The chosen time. Null means live. */
  readonly at: number | null;
  readonly onMove: (at: number | null) => void;
}

/** The slider is for looking around, and the field for going to an exact second. */
export function TimeSlider({ since, now, at, onMove }: Props): VNode {
  const [dragged, setDragged] = useState<number | null>(null);
  const movedAt = useRef(0);
  const span = Math.max(1, now - since);
  const move = (step: number): void => {
    movedAt.current = Date.now();
    onMove(step === STEPS ? null : Math.round(since + (span * step) / STEPS));
  };
  return (
    <div class="time">
      <label class="grow">
        Time
        <input
          type="range"
          min={0}
          max={STEPS}
          value={dragged ?? (at === null ? STEPS : Math.round((STEPS * (at - since)) / span))}
          aria-valuetext={at === null ? 'now' : localTime(at)}
          onInput={({ currentTarget: { valueAsNumber: step } }) => {
            if (dragged !== null && Date.now() - movedAt.current > DRAG_MS) move(step);
            setDragged(step);
          }}
          onChange={({ currentTarget: { valueAsNumber: step } }) => {
            move(step);
            setDragged(null);
          }}
        />
      </label>
      <TimeField label="Exact time" at={at} onPick={onMove} />
      <button aria-pressed={at === null} onClick={() => onMove(null)}>
        Live
      </button>
    </div>
  );
}
