// Writes 1, 2, 3… to a ledger over one TCP connection, each after the last was acknowledged. It answers each line on its
// standard input with its counts.
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers';

const counts = { acknowledged: 0, broken: false };
const socket = connect({ host: process.argv[2], port: 9000, noDelay: true });
socket.on('error', () => undefined).on('close', () => (counts.broken = true));
socket.write('1\n');
createInterface({ input: socket })
  .on('error', () => undefined)
  .on('line', (line) => {
    counts.acknowledged = Number(line);
    setTimeout(() => socket.write(`${counts.acknowledged + 1}\n`), 20);
  });
createInterface({ input: process.stdin })
  .on('line', () => console.log(JSON.stringify(counts)))
  .on('close', () => process.exit());
