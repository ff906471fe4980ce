import { firmwareFor } from './firmware';

const TYPES = {
  efi: '28732ac11ff8d211ba4b00a0c93ec93b',
  biosBoot: '4861682149646f6e744e656564454649',
  linux: 'af3dc60f838472478e793d69d8477de4',
};

function disk({ bootCode = false, gpt = [] as (keyof typeof TYPES)[], mbrType = 0 }) {
  const head = Buffer.alloc(34 * 512);
  head.writeUInt8(bootCode ? 0xeb : 0, 0);
  head.writeUInt8(gpt.length > 0 ? 0xee : mbrType, 450);
  if (gpt.length > 0) head.write('EFI PART', 512);
  gpt.forEach((type, i) => head.write(TYPES[type], 1024 + i * 128, 'hex'));
  return head;
}

it.each([
  ['an MBR with boot code', disk({ bootCode: true, mbrType: 0x83 }), 'bios'],
  ['an MBR with only an EFI partition', disk({ mbrType: 0xef }), 'uefi'],
  ['a GPT for both', disk({ bootCode: true, gpt: ['linux', 'biosBoot', 'efi'] }), 'bios'],
  ['a GPT for UEFI', disk({ gpt: ['efi', 'linux'] }), 'uefi'],
  ["a GPT for UEFI, with a partitioner's stub", disk({ bootCode: true, gpt: ['efi', 'linux'] }), 'uefi'],
  ['a few bytes', Buffer.from('hello'), 'bios'],
])('picks the firmware for %s', (_, start, firmware) => {
  expect(firmwareFor(start)).toBe(firmware);
});
