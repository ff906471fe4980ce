import { LIMITS, type Match } from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { path, request, withQuery } from './api';
import { EVERYTHING, NOTHING } from './changes';
import { type Live, useLive } from './live';
import { instanceLink, useChoices } from './location';
import { Empty, Shown } from './parts/states';
import { Table } from './parts/table';

function linkTo({ kind, name, deployment, host }: Match): string {
  switch (kind) {
    case 'deployment':
    case 'group':
      return path`#/deployments/${deployment ?? ''}`;
    case 'instance':
      return instanceLink(deployment ?? '', name);
    case 'host':
    case 'disk':
      return withQuery('#/fleet', { host });
    case 'image':
      return withQuery('#/fleet', { find: name });
    case 'task':
      return path`#/tasks/${name}`;
  }
}

export function useMatches(sought: string, at: number | null = null): Live<Match[]> {
  const text = sought.trim();
  const where = withQuery('/search', { text, at });
  const live = useLive<Match[]>(where, at === null && text !== '' ? EVERYTHING : NOTHING, () =>
    text === '' ? Promise.resolve([]) : request(where),
  );
  // Matches for an earlier text are not shown.
  return live.of === where ? live : { error: live.error };
}

export const MatchTable = ({
  matches,
  step,
  none,
}: {
  matches: readonly Match[];
  step?: number;
  none?: string;
}): VNode => (
  <Table
    label="Found"
    rows={matches}
    step={step}
    none={none}
    columns={[
      ['Kind', ({ kind }) => kind],
      ['Deployment', ({ deployment }) => deployment],
      ['Name', (match) => <a href={linkTo(match)}>{escapeControls(match.name)}</a>],
      ['Host', ({ host }) => host],
      ['Found by', ({ matched }) => escapeControls(matched)],
      ['Detail', ({ detail }) => escapeControls(detail)],
    ]}
  />
);

export function SearchBox(): VNode {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const form = event.target as HTMLFormElement;
    location.hash = withQuery('#/search', { text: new FormData(form).get('text') as string });
    form.reset();
  };
  return (
    <form role="search" onSubmit={submit}>
      <input
        type="search"
        name="text"
        aria-label="Search"
        placeholder="Search by any name, id or address"
        maxLength={300}
      />
    </form>
  );
}

export function SearchPage(): VNode {
  const { text } = useChoices('text');
  const live = useMatches(text);
  return (
    <>
      <h1>Search{text && `: ${escapeControls(text)}`}</h1>
      <section class="card">
        {text.trim() === '' ? (
          <Empty>Type a name, an id or an address into the box above.</Empty>
        ) : (
          <Shown live={live}>
            {(matches) => (
              <>
                <MatchTable matches={matches} none="Nothing has that in its name." />
                {matches.length === LIMITS.matches && (
                  <p class="quiet">These are the best {LIMITS.matches}. There may be more.</p>
                )}
              </>
            )}
          </Shown>
        )}
      </section>
    </>
  );
}
