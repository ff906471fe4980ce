import { thousands } from '@billet/contracts';
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Empty } from './states';

type Column<Row> = readonly [heading: string, cell: (row: Row) => ComponentChildren];

interface Props<Row> {
  readonly label: string;
  readonly rows: readonly Row[];
  readonly columns: readonly Column<Row>[];
  readonly none?: ComponentChildren;
  readonly keyOf?: (row: Row) => string | number;
  /** How many rows the table shows at first, and adds each time. */
  readonly step?: number;
}

export function Table<Row>({ label, rows, columns, none, keyOf, step = 25 }: Props<Row>): VNode | null {
  const [shown, setShown] = useState(step);
  if (rows.length === 0) return none ? <Empty>{none}</Empty> : null;
  return (
    <div class="table" role="group" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(([heading]) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, shown).map((row, at) => (
            <tr key={keyOf?.(row) ?? at}>
              {columns.map(([heading, cell]) => (
                <td key={heading}>{cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <button type="button" class="more" onClick={() => setShown(shown + step)}>
          Show more of {thousands(rows.length)}
        </button>
      )}
    </div>
  );
}
