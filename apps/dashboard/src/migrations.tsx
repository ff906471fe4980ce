import type { MigrationView } from '@billet/contracts';
import { describeProgress } from '@billet/narration';
import type { VNode } from 'preact';
import { Action } from './actions/action';
import { path } from './api';
import { instanceLink } from './location';
import { Table } from './parts/table';

const CAN_BE_CANCELLED: readonly MigrationView['state'][] = ['queued', 'preparing', 'copying'];

function Cancel({ of: { deployment, instance, from } }: { of: MigrationView }): VNode {
  const [group = '', index = ''] = instance.split('/');
  return (
    <Action
      label="Call off"
      title={`Call off the migration of ${deployment}/${instance}`}
      where={path`/deployments/${deployment}/groups/${group}/instances/${index}/cancel-migration`}
      body={{}}
    >
      <p>Its guest keeps running on {from}, and the task that wanted it moved fails.</p>
    </Action>
  );
}

export const Migrations = ({ of }: { of: readonly MigrationView[] }): VNode | null =>
  of.length === 0 ? null : (
    <Table
      label="Live migrations"
      rows={of}
      step={10}
      columns={[
        [
          'Migrating',
          ({ deployment, instance }) => (
            <a href={instanceLink(deployment, instance)}>
              {deployment}/{instance}
            </a>
          ),
        ],
        ['From', ({ from }) => from],
        ['To', ({ to }) => to],
        [
          'Copied',
          (one) => <progress aria-label="Copied" value={one.copied_bytes} max={Math.max(1, one.total_bytes)} />,
        ],
        ['Progress', describeProgress],
        ['Action', (one) => (CAN_BE_CANCELLED.includes(one.state) ? <Cancel of={one} /> : '')],
      ]}
    />
  );
