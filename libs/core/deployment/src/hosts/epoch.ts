import type { Notice, Stamp } from '@billet/contracts';

/*
 * Stamps and epochs. Orders to hosts and balancers carry a stamp: an epoch, and the version of the deployment's stream.
 * A receiver ignores any stamp older than the newest that it has seen, so a late message or a deposed conductor changes
 * nothing. A restore winds versions back, so it raises the epoch, which is compared first.
 *
 * Example: a host has seen epoch 0, version 900. The store is restored from a backup made at version 700. Orders now
 * carry epoch 1, version 700, and the host obeys them. A delayed order of epoch 0, version 901 is ignored.
 */

const NOTHING_YET: Stamp = { epoch: 0, version: 0 };

/**
 * Resets the stamp of a report from another epoch: its sender has seen none of this epoch's orders, whatever its
 * version.
 */
export function inEpoch<Input extends { readonly body: object }>(epoch: number, input: Input): Input {
  const { stamp } = input.body as { stamp?: Stamp };
  return stamp && stamp.epoch !== epoch ? { ...input, body: { ...input.body, stamp: NOTHING_YET } } : input;
}

export function stampWith(epoch: number, notices: Notice[]): Notice[] {
  for (const { body } of notices) if ('stamp' in body) body.stamp.epoch = epoch;
  return notices;
}

/**
 * Empty orders for a deployment that the restored store does not have. They have version 0, so a later deployment of
 * that name outranks them.
 */
export function ordersToRemove(epoch: number, deployment: string, host: string): Notice[] {
  const head = { deployment, stamp: { epoch, version: 0 } };
  return [
    { kind: 'orders', body: { ...head, host, launches: [], vms: [] } },
    { kind: 'endpoints', body: { ...head, backends: [] } },
    { kind: 'names', body: { ...head, groups: [] } },
  ];
}
