// Writes numbered keys to the etcd members at these addresses until its input ends, and then reads them all back.
import { setTimeout } from 'node:timers/promises';

const members = process.argv.slice(2);
const base64 = (text) => Buffer.from(text).toString('base64');

/** Tries each member in turn, as etcd's own client does. Returns null if none takes the request. */
async function ask(path, request) {
  for (let tries = 0; tries < members.length; tries++) {
    const options = { method: 'POST', body: JSON.stringify(request), signal: AbortSignal.timeout(10_000) };
    const response = await fetch(`http://${members[0]}:2379/v3/kv/${path}`, options).catch(() => null);
    if (response?.ok) return response.json();
    members.push(members.shift());
  }
  return null;
}

const acknowledged = [];
let [running, refused, longestWaitMs, lastAt] = [true, 0, 0, Date.now()];
process.stdin.on('end', () => (running = false)).resume();
for (let n = 0; running; n++) {
  const key = base64(`k${n}`);
  if (await ask('put', { key, value: key })) {
    acknowledged.push(key);
    [longestWaitMs, lastAt] = [Math.max(longestWaitMs, Date.now() - lastAt), Date.now()];
  } else refused++;
  await setTimeout(500);
}
const { kvs } = await ask('range', { key: base64('k'), range_end: base64('l') });
const stored = new Set(kvs.map(({ key }) => key));
const lost = acknowledged.filter((key) => !stored.has(key)).length;
console.log(JSON.stringify({ acknowledged: acknowledged.length, refused, lost, longestWaitMs }));
