import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/*
 * Cloud kernels, Debian's among them, have no driver for any of QEMU's watchdog cards. They do have the generic driver for
 * one that ACPI describes in a WDAT table. So a guest gets QEMU's simplest card, the ib700, and a table for it.
 */

const TABLE_FILE = 'watchdog.acpi';
const TIMEOUT_SECONDS = 30;

/** A zero that is written to the first port starts the 30 seconds anew. Any write to the second stops them. */
const PORTS = { feed: 0x443, stop: 0x441 };

/** WDAT's actions, each with its port. The driver insists on setting the timeout, which this card does with each feed. */
const ACTIONS = [
  { name: 'reset', code: 0x01, port: PORTS.feed },
  { name: 'set countdown', code: 0x06, port: PORTS.stop },
  { name: 'start', code: 0x09, port: PORTS.feed },
  { name: 'stop', code: 0x0b, port: PORTS.stop },
];

function entryOf({ code, port }: (typeof ACTIONS)[number]): Buffer {
  const entry = Buffer.alloc(24);
  // Write a value, of 8 bits, to an I/O port.
  entry.set([code, 2, 0, 0, 1, 8, 0, 1]);
  entry.writeUInt32LE(port, 8);
  entry.writeUInt32LE(0xff, 20);
  return entry;
}

/** Writes the table into a VM's folder, without the header that all ACPI tables have, which QEMU adds. */
export async function writeWatchdogTable(folder: string): Promise<void> {
  // The fields: length, no PCI address in two words, milliseconds in a count, most and fewest counts, enabled, entries.
  const header = Uint32Array.of(32, 0xffff00ff, 0xff, 1000, TIMEOUT_SECONDS, 1, 1, ACTIONS.length);
  await writeFile(join(folder, TABLE_FILE), Buffer.concat([Buffer.from(header.buffer), ...ACTIONS.map(entryOf)]));
}

export const WATCHDOG_ARGUMENTS = [
  ...['-device', 'ib700', '-action', 'watchdog=reset'],
  ...['-acpitable', `sig=WDAT,rev=1,data=${TABLE_FILE}`],
];
