import type { TaskView } from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import type { ComponentChildren, VNode } from 'preact';
import { useContext, useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { type ApiError, request } from '../api';
import { Fault, Loading } from '../parts/states';
import { SessionContext } from '../session';

/** A pause before planning, so that typing "100" asks for one plan, and not three. */
const TYPING_MS = 250;

interface Confirmable {
  readonly confirmation?: string;
}

interface Props<Preview> {
  readonly label: string;
  readonly title: string;
  /** The command's path and body. The body is null until the fields are filled in. */
  readonly where: string;
  readonly body: object | null;
  readonly method?: 'DELETE';
  /** Shows the plan from `where`/plan. If this is absent, `children` say all that the command does. */
  readonly preview?: (plan: Preview) => ComponentChildren;
  readonly allows?: (plan: Preview) => boolean;
  readonly onOpen?: () => void;
  readonly children?: ComponentChildren;
}

const newKey = (): string =>
  Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) => byte.toString(16).padStart(2, '0')).join('');

function Dialog<Preview extends Confirmable>({
  title,
  label,
  where,
  body,
  method,
  preview,
  allows,
  children,
  onClose,
}: Props<Preview> & { onClose: () => void }): VNode {
  const { announce, mayChange } = useContext(SessionContext);
  const dialog = useRef<HTMLDialogElement>(null);
  const asked = JSON.stringify(body);
  const [result, setResult] = useState<{ asked?: string; plan?: Preview; fault?: string; refusal?: string }>({});
  const [sending, setSending] = useState(false);
  const { plan, fault, refusal } =
    result.asked === asked ? result : { plan: undefined, fault: undefined, refusal: undefined };
  // The Idempotency-Key, so that pressing again after a lost answer does nothing twice. Confirming a new plan is a new
  // command.
  const key = useMemo(newKey, [asked, plan]);
  const fail = (error: unknown): void => {
    const { message, problem } = error as ApiError;
    setResult(
      problem.plan
        ? { asked, plan: problem.plan as Confirmable as Preview, refusal: message }
        : { asked, plan, fault: message },
    );
  };

  useEffect(() => dialog.current?.showModal(), []);
  useEffect(() => {
    if (!preview || !body) return undefined;
    const gone = new AbortController();
    const ask = (): void =>
      void request<Preview>(`${where}/plan`, { body, signal: gone.signal }).then(
        (made) => setResult({ asked, plan: made }),
        (error: unknown) => gone.signal.aborted || fail(error),
      );
    const timer = setTimeout(ask, TYPING_MS);
    return () => {
      clearTimeout(timer);
      gone.abort();
    };
  }, [asked]);

  const ready = mayChange && body && !sending && (!preview || (plan !== undefined && (allows?.(plan) ?? true)));
  const confirm = (): void => {
    setSending(true);
    void request<TaskView>(
      where,
      method ? { method, key } : { body: { ...body, confirmation: plan?.confirmation }, key },
    )
      .then((task) => {
        announce(task);
        dialog.current?.close();
      }, fail)
      .finally(() => setSending(false));
  };
  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby="dialog-title">
      <h2 id="dialog-title">{title}</h2>
      {children}
      {refusal && (
        <p role="alert" class="banner bad lines">
          {escapeControls(refusal)}
          {'\n'}
          <b>This is the new plan. Read it before you confirm again.</b>
        </p>
      )}
      <div aria-live="polite">
        {preview &&
          body &&
          (plan === undefined ? !fault && <Loading what="Working out what would happen" /> : preview(plan))}
      </div>
      {fault && <Fault text={fault} />}
      <footer>
        <button onClick={() => dialog.current?.close()}>Cancel</button>
        <button class="primary" disabled={!ready} onClick={confirm}>
          {label}
        </button>
      </footer>
    </dialog>
  );
}

/** A button that shows what a command would do, and sends it once that is confirmed. A viewer sees none. */
export function Action<Preview extends Confirmable>(props: Props<Preview>): VNode {
  const { mayChange } = useContext(SessionContext);
  const [open, setOpen] = useState(false);
  return (
    <>
      {mayChange && (
        <button
          aria-haspopup="dialog"
          onClick={() => {
            props.onOpen?.();
            setOpen(true);
          }}
        >
          {props.label}…
        </button>
      )}
      {open && <Dialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
