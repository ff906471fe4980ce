import { readAgentFile } from './agent-file';
import { loadDocument } from './document/document';

const read = (more: string, kvm = true) =>
  readAgentFile(loadDocument({ file: { name: 'agent.yml', text: `name: h1\nzone: z1\ndata: /data\n${more}` } }), {
    bridges: async () => ['br0'],
    addresses: () => ['10.0.0.21'],
    hasKvm: async () => kvm,
    runsCpuModel: async (_, model) => model.startsWith('EPYC'),
  });

it('is on every network unless it names some', async () => {
  expect(await read('')).toMatchObject({ name: 'h1', az: 'z1', accelerator: 'kvm', networks: undefined });
  expect(await read('bridges: {lan: br0}\nnetworks: local\nlisten: 9100')).toMatchObject({
    networks: ['lan', 'local'],
    listen: { host: '127.0.0.1', port: 9100 },
  });
});

it('refuses software emulation unless it is asked for', async () => {
  await expect(read('', false)).rejects.toThrow(/KVM cannot run guests on this host.*accelerator: tcg/);
  expect(await read('accelerator: tcg', false)).toMatchObject({ accelerator: 'tcg' });
});

it("takes a CPU model with QEMU's flags", async () => {
  expect(await read('cpu_model: EPYC-Rome,-svm')).toMatchObject({ cpuModel: 'EPYC-Rome,-svm' });
});

it('takes part in migrations only if it is given an address', async () => {
  expect((await read('')).migration).toBeUndefined();
  expect((await read('migration: {address: 10.0.0.21}')).migration).toEqual({
    address: '10.0.0.21',
    first: 61_000,
    last: 61_999,
  });
  expect((await read('migration: {address: 10.0.0.21, ports: 7000 - 7002}')).migration).toMatchObject({
    first: 7000,
    last: 7002,
  });
});

it.each([
  ['migration: {address: 0.0.0.0}', 'agent.yml:4: migration/address is 0.0.0.0, and this host has no such address'],
  [
    'migration: {address: 10.0.0.21, ports: 7000}',
    'agent.yml:4: migration/ports must be a range of three ports or more',
  ],
  ['cpu_model: Epic', 'agent.yml:4: cpu_model is Epic, which QEMU cannot run here'],
  ['cpu_model: EPYC -m 1', "agent.yml:4: cpu_model must be one of QEMU's CPU models"],
  ['bridges:\n  lan: br1', 'agent.yml:5: bridges/lan is br1, and this host has no such bridge'],
  ['bridges: [br0]', 'agent.yml:4: bridges must be a map'],
  ['brigdes: {lan: br0}', 'agent.yml:4: brigdes is not a key. Did you mean bridges?'],
  ['listen: 99999', 'agent.yml:4: listen must be HOST:PORT'],
])('names the line and the cause of %j', (more, message) => expect(read(more)).rejects.toThrow(message));
