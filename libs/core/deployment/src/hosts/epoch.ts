import type { Notice, Stamp } from '@billet/contracts';

/* A stream's versions start over from the backup's when it is restored. The epoch tells the two lives apart. */

const NOTHING_YET: Stamp = { epoch: 0, version: 0 };

/** A host or balancer that is still in another epoch has seen none of this one's orders, whatever its version. */
export function heardIn<Input extends { readonly body: object }>(epoch: number, input: Input): Input {
  const { stamp } = input.body as { stamp?: Stamp };
  return stamp && stamp.epoch !== epoch ? { ...input, body: { ...input.body, stamp: NOTHING_YET } } : input;
}

export function stampWith(epoch: number, notices: Notice[]): Notice[] {
  for (const { body } of notices) if ('stamp' in body) body.stamp.epoch = epoch;
  return notices;
}

/** For a deployment that a restored store does not have. Anything that the name is later used for outranks these. */
export function dismissal(epoch: number, deployment: string, host: string): Notice[] {
  const head = { deployment, stamp: { epoch, version: 0 } };
  return [
    { kind: 'orders', body: { ...head, host, launches: [], vms: [] } },
    { kind: 'endpoints', body: { ...head, backends: [] } },
    { kind: 'names', body: { ...head, groups: [] } },
  ];
}
