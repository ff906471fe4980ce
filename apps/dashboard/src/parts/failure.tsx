import type { Failure } from '@billet/contracts';
import { inert } from '@billet/narration';
import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { path } from '../api';
import { useLive } from '../live';
import { SessionContext } from '../session';
import { FunnelChart } from './funnel';
import { Empty, Shown } from './states';
import { Verbatim } from './text';

const CONSOLE_LINES = 20;

function LastWords({ host, vm }: { host: string; vm: string }): VNode {
  const live = useLive<{ text: string }>(path`/hosts/${host}/vms/${vm}/console`, false);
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

/** Why something failed or would fail. A want of room is drawn as its funnel. */
export function FailureReport({ text, failure }: { text: string; failure: Failure | null }): VNode {
  const { mayChange } = useContext(SessionContext);
  const refusal = failure?.code === 'unplaced' && failure.refusal.code === 'no-host' ? failure.refusal : null;
  const drawn = (line: string): boolean =>
    refusal?.funnel.some(({ filter }) => line.startsWith(`  ${filter} ruled out`)) ?? false;
  const lines = text.split('\n').filter((line) => !drawn(line));
  return (
    <>
      <p class="banner bad lines">{inert(lines.join('\n'))}</p>
      {refusal && <FunnelChart hosts={refusal.hosts} funnel={refusal.funnel} />}
      {failure?.code === 'unhealthy' && failure.vm !== null && mayChange && (
        <LastWords key={failure.vm} host={failure.host} vm={failure.vm} />
      )}
    </>
  );
}
