import { type HostFacts, type Launch, PACE, type VmOrder } from '@billet/contracts';
import { AgentCore, type AgentInput } from './agent-core';
import { switchedOff, type VmState } from './vm';

const running: VmState = { ...switchedOff('vm-a', 'shop', 1), status: 'running' };

const orders = (version: number, ids: string[], epoch = 0): AgentInput => ({
  kind: 'orders',
  body: {
    host: 'h1',
    deployment: 'shop',
    stamp: { epoch, version },
    launches: [{ check: null, ports: [] } as unknown as Launch],
    vms: ids.map((id) => ({ id, launch: 0, power: 'on', boots: 0 }) as VmOrder),
  },
});

function agent(stampOnDisk: number, ...adopted: VmState[]) {
  const core = new AgentCore(
    { name: 'h1' } as HostFacts,
    'run',
    PACE,
    [['shop', { epoch: 0, version: stampOnDisk }]],
    adopted,
  );
  return (...inputs: AgentInput[]) => {
    const outcome = core.decide(inputs, 0);
    return { ...outcome, did: outcome.jobs.map(({ action, id }) => `${action} ${id}`) };
  };
}

it('touches nothing that it adopted until it has fresh orders, and asks for them', () => {
  const give = agent(5, running, switchedOff('vm-b', 'shop', 1));
  expect(give()).toMatchObject({
    did: [],
    notices: [{ kind: 'heartbeat' }, { kind: 'hello', body: { deployments: ['shop'] } }],
  });
  expect(give(orders(4, [])).did).toEqual([]);
  expect(give(orders(5, ['vm-b'])).did).toEqual(['stop vm-a', 'start vm-b']);
});

it('keeps the stamp of an empty set, so that a late create does nothing', () => {
  const give = agent(0);
  expect(give(orders(9, [])).stamps).toEqual([['shop', { epoch: 0, version: 9 }]]);
  expect(give(orders(8, ['vm-a'])).did).toEqual([]);
});

it('takes a new epoch over any version', () => {
  expect(agent(99)(orders(1, ['vm-a'], 1)).did).toEqual(['create vm-a']);
});

it('makes a VM once however often it is ordered, and does not try a failed create again', () => {
  const give = agent(0);
  const [job] = give(orders(1, ['vm-a'])).jobs;
  expect(give(orders(1, ['vm-a']), orders(2, ['vm-a'])).did).toEqual([]);
  expect(give({ kind: 'failed', job: job!, error: 'disk full' }, orders(3, ['vm-a']))).toMatchObject({
    did: [],
    notices: [{ body: { vms: [{ id: 'vm-a', status: 'failed', detail: 'disk full' }] } }],
  });
  expect(give(orders(4, [])).did).toEqual(['destroy vm-a']);
});

it('goes on listing a VM that it could not remove', () => {
  const give = agent(0, running);
  const [job] = give(orders(1, [])).jobs;
  expect(give({ kind: 'failed', job: job!, error: 'stuck' }, orders(1, [])).notices).toMatchObject([
    { body: { vms: [{ id: 'vm-a', status: 'running' }] } },
  ]);
});
