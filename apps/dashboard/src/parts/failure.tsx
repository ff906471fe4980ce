import type { Failure, Plan, Sequel } from '@billet/contracts';
import { describeFailure, describeMisfit, escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { path } from '../api';
import { NOTHING } from '../changes';
import { useLive } from '../live';
import { SessionContext } from '../session';
import { FunnelChart } from './funnel';
import { Empty, Shown } from './states';
import { Verbatim } from './text';

const CONSOLE_LINES = 20;

function LastWords({ host, vm }: { host: string; vm: string }): VNode {
  const live = useLive<{ text: string }>(path`/hosts/${host}/vms/${vm}/console`, NOTHING);
  const tail = (text: string): string => text.trimEnd().split('\n').slice(-CONSOLE_LINES).join('\n');
  if (live.error?.problem.status === 404) return <Empty>Its host no longer has its console.</Empty>;
  return (
    <Shown live={live}>
      {({ text }) =>
        text ? <Verbatim label="The end of its console" text={tail(text)} /> : <Empty>Its console is empty.</Empty>
      }
    </Shown>
  );
}

interface Report {
  readonly text: string;
  readonly failure: Failure | null;
  readonly sequel?: Sequel | null;
  /** The plan, for its remedies. */
  readonly plan?: Plan;
}

/**
 * Why something failed or would fail. A lack of room is drawn as the filters' funnel, which the words then leave out.
 */
export function FailureReport({ text, failure, sequel, plan }: Report): VNode {
  const { mayChange } = useContext(SessionContext);
  const refusal = failure?.code === 'unplaced' && failure.refusal.code === 'no-host' ? failure.refusal : null;
  const brief = failure?.code === 'unplaced' && refusal && { ...failure, refusal: { ...refusal, funnel: [] } };
  const words = !brief ? text : plan ? describeMisfit(brief, plan) : describeFailure(brief, sequel);
  return (
    <>
      <p class="banner bad lines">{escapeControls(words)}</p>
      {refusal && <FunnelChart hosts={refusal.hosts} funnel={refusal.funnel} />}
      {failure?.code === 'unhealthy' && failure.vm !== null && mayChange && (
        <LastWords key={failure.vm} host={failure.host} vm={failure.vm} />
      )}
    </>
  );
}
